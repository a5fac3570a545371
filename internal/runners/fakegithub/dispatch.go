package fakegithub

import (
	"cmp"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/internal/runners/github"
)

// Dispatch hands the queued jobs, oldest first, to idle runners whose scope, group and labels fit.
func (s *Server) Dispatch() {
	s.mu.Lock()
	defer s.unlock()
	idle := slices.DeleteFunc(slices.Clone(s.state.Runners), func(r *Runner) bool { return !r.idle() })
	for _, job := range s.state.Jobs {
		if job.Status != github.Queued {
			continue
		}
		if i := slices.IndexFunc(idle, func(r *Runner) bool { return s.reaches(job, r) && fits(job, r) }); i >= 0 {
			s.start(job, idle[i])
			idle = slices.Delete(idle, i, i+1)
		}
	}
}

func (s *Server) reaches(job *Job, runner *Runner) bool {
	owner, name, _ := strings.Cut(job.Repository, "/")
	switch scope := runner.Scope; {
	case scope.Repository != "":
		return strings.EqualFold(scope.Repository, job.Repository)
	case scope.Enterprise != "":
		return strings.EqualFold(scope.Enterprise, job.Enterprise)
	}
	group := s.group(owner, cmp.Or(runner.Group, defaultGroup))
	return strings.EqualFold(runner.Scope.Organization, owner) && (group == nil || group.admits(name))
}

func fits(job *Job, runner *Runner) bool {
	return len(job.Labels) > 0 && !slices.ContainsFunc(job.Labels, func(label string) bool {
		return !containsFold(defaultLabels, label) && !containsFold(runner.Labels, label)
	})
}
