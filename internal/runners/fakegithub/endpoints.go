package fakegithub

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/internal/runners/github"
)

// maxFilteredRuns is where GitHub stops a listing of runs that has a filter.
const maxFilteredRuns = 1000

func (s *Server) registrationToken(_ *http.Request, scope github.Scope) answer {
	return s.issue(grant{Scope: scope})
}

func (s *Server) listRunners(r *http.Request, scope github.Scope) answer {
	runners := s.runners(scope)
	if query := r.URL.Query(); query.Has("name") {
		runners = slices.DeleteFunc(runners, func(runner Runner) bool { return runner.Name != query.Get("name") })
	} else if stale, frozen := s.faults.frozen[scope]; frozen {
		runners = stale
	}
	return paged(r, "runners", len(runners), runners, showRunner)
}

func (s *Server) getRunner(r *http.Request, scope github.Scope) answer {
	runner := s.runnerByID(scope, pathID(r))
	if runner == nil {
		return notFound
	}
	return reply(http.StatusOK, showRunner(*runner))
}

func (s *Server) deleteRunner(r *http.Request, scope github.Scope) answer {
	if runner := s.runnerByID(scope, pathID(r)); runner != nil {
		s.raceDelete(*runner)
	}
	runner := s.runnerByID(scope, pathID(r))
	switch {
	case runner == nil:
		return notFound
	case runner.Busy():
		return refuse(http.StatusUnprocessableEntity, fmt.Sprintf("Runner %s is currently running a job and cannot be deleted", runner.Name))
	}
	s.remove(runner, "unregistered")
	return answer{status: http.StatusNoContent}
}

func (s *Server) runnerByID(scope github.Scope, id int64) *Runner {
	return first(s.state.Runners, func(r *Runner) bool { return r.ID == id && r.Scope == scope })
}

func (s *Server) listRuns(r *http.Request, scope github.Scope) answer {
	statuses := map[int64]string{}
	for _, job := range s.jobsOf(scope) {
		switch status, seen := statuses[job.RunID]; {
		case !seen, job.Status == github.Waiting:
			statuses[job.RunID] = job.Status
		// A run whose jobs differ has begun and has not ended.
		case status != github.Waiting && status != job.Status:
			statuses[job.RunID] = github.InProgress
		}
	}
	wanted := r.URL.Query().Get("status")
	maps.DeleteFunc(statuses, func(_ int64, status string) bool { return wanted != "" && status != wanted })
	runs := slices.Sorted(maps.Keys(statuses))
	slices.Reverse(runs)
	if wanted != "" {
		runs = runs[:min(len(runs), maxFilteredRuns)]
	}
	return paged(r, "workflow_runs", len(statuses), runs, func(id int64) object { return object{"id": id, "status": statuses[id]} })
}

func (s *Server) listJobs(r *http.Request, scope github.Scope) answer {
	run := pathID(r)
	jobs := slices.DeleteFunc(s.jobsOf(scope), func(j Job) bool { return j.RunID != run })
	if len(jobs) == 0 {
		return notFound
	}
	return paged(r, "jobs", len(jobs), jobs, showJob)
}

func (s *Server) jobsOf(scope github.Scope) []Job {
	return copies(s.state.Jobs, func(j *Job) bool { return strings.EqualFold(j.Repository, scope.Repository) })
}

func (s *Server) listGroups(r *http.Request, scope github.Scope) answer {
	repository := r.URL.Query().Get("visible_to_repository")
	all := s.groups(scope.Organization)
	var visible []int
	for i, group := range all {
		if repository == "" || group.admits(repository) {
			visible = append(visible, i)
		}
	}
	return paged(r, "runner_groups", len(visible), visible, func(i int) object {
		return object{"id": i + 1, "name": all[i].Name, "default": strings.EqualFold(all[i].Name, defaultGroup)}
	})
}

func showRunner(r Runner) object {
	var labels []object
	for i, name := range r.allLabels() {
		kind := "custom"
		if i < len(defaultLabels) {
			kind = "read-only"
		}
		labels = append(labels, object{"id": i + 1, "name": name, "type": kind})
	}
	return object{"id": r.ID, "name": r.Name, "os": "Linux", "status": r.status(), "busy": r.Busy(), "labels": labels}
}

func showJob(j Job) object {
	orNull := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	return object{
		"id": j.ID, "run_id": j.RunID, "status": j.Status, "conclusion": orNull(j.conclusion()),
		"labels": append([]string{}, j.Labels...), "runner_name": orNull(j.Runner),
	}
}
