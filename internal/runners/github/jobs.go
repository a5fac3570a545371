package github

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// The statuses of the jobs that need a runner.
const (
	Queued     = "queued"
	InProgress = "in_progress"
)

// Job is one job of a workflow run.
type Job struct {
	ID     int64
	Status string
	// Labels are those of its runs-on.
	Labels []string
}

// Jobs returns the queued and in-progress jobs of a repository (owner/name), in order of ID. GitHub lists at most
// 1,000 runs of each status.
func (c *Client) Jobs(ctx context.Context, repository string) ([]Job, error) {
	scope := Scope{Repository: repository}
	runs := map[int64]bool{}
	// In this order, a run that starts between the two listings is in both rather than in neither.
	for _, status := range []string{Queued, InProgress} {
		if err := c.eachPage(ctx, scope, "actions/runs?status="+status, func(p page) {
			for _, run := range p.Runs {
				runs[run.ID] = true
			}
		}); err != nil {
			return nil, fmt.Errorf("listing the workflow runs of %s: %w", scope, err)
		}
	}
	jobs := map[int64]Job{}
	for _, run := range slices.Sorted(maps.Keys(runs)) {
		err := c.eachPage(ctx, scope, fmt.Sprintf("actions/runs/%d/jobs", run), func(p page) {
			for _, job := range p.Jobs {
				jobs[job.ID] = job
			}
		})
		// A run may be deleted after it was listed.
		if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, fmt.Errorf("listing the jobs of %s: %w", scope, err)
		}
	}
	var active []Job
	for _, id := range slices.Sorted(maps.Keys(jobs)) {
		if job := jobs[id]; job.Status == Queued || job.Status == InProgress {
			active = append(active, job)
		}
	}
	return active, nil
}
