package github

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// The statuses of jobs and runs. Only the first two need a runner.
const (
	Queued     = "queued"
	InProgress = "in_progress"
	// Waiting is for an approval. A run has this status as soon as one of its jobs does.
	Waiting   = "waiting"
	Completed = "completed"
)

// Run is a workflow run.
type Run struct {
	ID     int64
	Status string
	Jobs   []Job `json:"-"`
}

// Job is one job of a workflow run.
type Job struct {
	ID     int64
	Status string
	// Labels are those of its runs-on.
	Labels []string
}

// Runs returns the runs of a repository (owner/name) that can have a job which needs a runner. Runs and jobs are in
// order of ID. GitHub lists at most 1,000 runs of each status.
func (c *Client) Runs(ctx context.Context, repository string) ([]Run, error) {
	scope := Scope{Repository: repository}
	listed := map[int64]Run{}
	// In this order, a run that moves on between two listings is in both rather than in neither.
	for _, status := range []string{Waiting, Queued, InProgress} {
		if err := c.eachPage(ctx, scope, "actions/runs?status="+status, func(p page) {
			for _, run := range p.Runs {
				listed[run.ID] = run
			}
		}); err != nil {
			return nil, fmt.Errorf("listing the workflow runs of %s: %w", scope, err)
		}
	}
	runs := inOrderOfID(listed)
	for i, run := range runs {
		jobs := map[int64]Job{}
		err := c.eachPage(ctx, scope, fmt.Sprintf("actions/runs/%d/jobs", run.ID), func(p page) {
			for _, job := range p.Jobs {
				jobs[job.ID] = job
			}
		})
		// A run may be deleted after it was listed.
		if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, fmt.Errorf("listing the jobs of %s: %w", scope, err)
		}
		runs[i].Jobs = inOrderOfID(jobs)
	}
	return runs, nil
}

func inOrderOfID[T any](byID map[int64]T) (items []T) {
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		items = append(items, byID[id])
	}
	return items
}
