package fakegithub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/crdlink/crdlink/internal/runners/github"
)

// Completed is the status after github.Queued and github.InProgress.
const Completed = github.Completed

const (
	maxActiveJobs = 10_000
	// maxCompletedJobs leaves out lost jobs, which are never forgotten.
	maxCompletedJobs = 1000
)

// Job is one job of a workflow run.
type Job struct {
	// Repository is owner/name. Its runners and its owner's may take the job, and so may those of Enterprise.
	Repository string `json:"repository"`
	Enterprise string `json:"enterprise,omitempty"`
	// Labels are those of its runs-on. No runner takes a job without any.
	Labels []string `json:"labels,omitempty"`
	// Duration is how long it runs, by the server's clock. With 0 it runs until FinishJob.
	Duration time.Duration `json:"nanoseconds,omitempty"`
	// RunID is an earlier job's, to join its run as a matrix does. With 0 the job gets a run of its own.
	RunID int64 `json:"runID"`
	// NeedsApproval keeps it waiting, and its run too, until Approve.
	NeedsApproval bool `json:"needsApproval,omitempty"`

	// The server sets the rest.

	ID        int64     `json:"id"`
	Status    string    `json:"status"`
	Runner    string    `json:"runner,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	// Lost is set when its runner's process ended, or was replaced, while it ran.
	Lost bool `json:"lost,omitempty"`
}

// Queue adds a job. It waits for StartJob or Dispatch.
func (s *Server) Queue(job Job) (Job, error) {
	queued, err := s.QueueCopies(job, 1)
	if err != nil {
		return Job{}, err
	}
	return queued[0], nil
}

// QueueCopies adds count jobs like one, or none.
func (s *Server) QueueCopies(job Job, count int) ([]Job, error) {
	s.mu.Lock()
	defer s.unlock()
	switch room := maxActiveJobs - len(s.activeJobs()); {
	case github.Scope{Repository: job.Repository}.Validate() != nil:
		return nil, fmt.Errorf("the repository %q is not OWNER/NAME", job.Repository)
	case job.Duration < 0:
		return nil, errors.New("a job's duration cannot be negative")
	case count < 1 || count > room:
		return nil, fmt.Errorf("cannot queue %d jobs: the least is 1, and there is room for %d of %d", count, room, maxActiveJobs)
	}
	queued := make([]Job, count)
	for i := range queued {
		queued[i] = *s.queue(job)
	}
	return queued, nil
}

func (s *Server) queue(like Job) *Job {
	id := s.state.nextID()
	job := &Job{
		Repository: like.Repository, Enterprise: like.Enterprise, Labels: slices.Clone(like.Labels), Duration: like.Duration,
		RunID: cmp.Or(like.RunID, id), ID: id, Status: github.Queued,
	}
	if like.NeedsApproval {
		job.NeedsApproval = true
		job.Status = github.Waiting
	}
	s.state.Jobs = append(s.state.Jobs, job)
	s.record("job %d %s in %s [%s]", id, job.Status, job.Repository, strings.Join(job.Labels, ", "))
	s.announce(*job)
	return job
}

// Approve queues a job that waits.
func (s *Server) Approve(id int64) error {
	s.mu.Lock()
	defer s.unlock()
	job := s.job(id)
	if job == nil || job.Status != github.Waiting {
		return fmt.Errorf("job %d is not waiting for an approval", id)
	}
	job.Status = github.Queued
	s.record("job %d was approved, and is queued", id)
	s.announce(*job)
	return nil
}

// StartJob gives a queued job to an idle runner, whatever their labels.
func (s *Server) StartJob(id int64, scope github.Scope, name string) error {
	s.mu.Lock()
	defer s.unlock()
	job := s.job(id)
	if job == nil || job.Status != github.Queued {
		return fmt.Errorf("job %d is not queued", id)
	}
	runner, err := s.idleRunner(scope, name)
	if err == nil {
		s.start(job, runner)
	}
	return err
}

// Occupy makes an idle runner busy with a new job, until FinishJob.
func (s *Server) Occupy(scope github.Scope, name string) (Job, error) {
	s.mu.Lock()
	defer s.unlock()
	runner, err := s.idleRunner(scope, name)
	if err != nil {
		return Job{}, err
	}
	owner := cmp.Or(scope.Organization, scope.Enterprise)
	job := s.queue(Job{
		Repository: cmp.Or(scope.Repository, owner+"/app"), Enterprise: scope.Enterprise,
		Labels: append([]string{"self-hosted"}, runner.Labels...),
	})
	s.start(job, runner)
	return *job, nil
}

func (s *Server) idleRunner(scope github.Scope, name string) (*Runner, error) {
	runner, err := s.runner(scope, name)
	if err == nil && !runner.idle() {
		return nil, fmt.Errorf("runner %q is busy or offline", name)
	}
	return runner, err
}

func (s *Server) start(job *Job, runner *Runner) {
	job.Status = github.InProgress
	job.Runner = runner.Name
	job.StartedAt = s.now()
	runner.Job = job.ID
	s.record("job %d started on %s", job.ID, runner.Name)
	s.announce(*job)
}

// FinishJob ends a job that runs, or cancels one that is queued.
func (s *Server) FinishJob(id int64) error {
	s.mu.Lock()
	defer s.unlock()
	job := s.job(id)
	if job == nil || job.Status == Completed {
		return fmt.Errorf("job %d is neither queued nor running", id)
	}
	s.finish(job)
	return nil
}

func (s *Server) finish(job *Job) {
	job.Status = Completed
	s.record("job %d finished on %s: %s", job.ID, cmp.Or(job.Runner, "no runner"), job.conclusion())
	s.announce(*job)
	s.forgetOldestJob()
	runner := first(s.state.Runners, func(r *Runner) bool { return r.Job == job.ID })
	if runner == nil {
		return
	}
	runner.Job = 0
	if runner.Ephemeral {
		s.remove(runner, "it was ephemeral")
		if _, connected := s.state.Hosts[runner.Host]; connected {
			s.state.Hosts[runner.Host] = Host{Done: true}
		}
	}
}

func (s *Server) lose(job *Job) {
	if !job.Lost {
		job.Lost = true
		s.record("job %d LOST: runner %s went away while running it", job.ID, job.Runner)
	}
}

func (j Job) conclusion() string {
	switch {
	case j.Status != Completed:
		return ""
	case j.Lost:
		return "failure"
	case j.Runner == "":
		return "cancelled"
	}
	return "success"
}

func (s *Server) forgetOldestJob() {
	kept := 0
	for i, job := range slices.Backward(s.state.Jobs) {
		if job.Status == Completed && !job.Lost {
			if kept++; kept > maxCompletedJobs {
				s.state.Jobs = slices.Delete(s.state.Jobs, i, i+1)
				return
			}
		}
	}
}

func (s *Server) endDueJobs(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		s.mu.Lock()
		now := s.now()
		for _, job := range s.activeJobs() {
			if job.Status == github.InProgress && job.Duration > 0 && now.Sub(job.StartedAt) >= job.Duration {
				s.finish(job)
			}
		}
		s.unlock()
	}
}

// Jobs returns, in order of ID, the jobs that are queued, running or lost, and the newest 1,000 others.
func (s *Server) Jobs() []Job {
	s.mu.Lock()
	defer s.unlock()
	return copies(s.state.Jobs, func(*Job) bool { return true })
}

// LostJobs returns the jobs whose runner went away while running them.
func (s *Server) LostJobs() []Job {
	return slices.DeleteFunc(s.Jobs(), func(j Job) bool { return !j.Lost })
}

func (s *Server) activeJobs() []*Job {
	return slices.DeleteFunc(slices.Clone(s.state.Jobs), func(j *Job) bool { return j.Status == Completed })
}

func (s *Server) job(id int64) *Job {
	return first(s.state.Jobs, func(j *Job) bool { return j.ID == id })
}
