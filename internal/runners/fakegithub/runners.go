package fakegithub

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/internal/runners/github"
)

// defaultLabels are those that the real runner gives itself.
var defaultLabels = []string{"self-hosted", "Linux", "X64"}

// Runner is a registration.
type Runner struct {
	// Scope is in lower case once registered.
	Scope github.Scope `json:"scope"`
	Name  string       `json:"name"`
	// Labels are besides self-hosted, Linux and X64.
	Labels []string `json:"labels,omitempty"`
	Group  string   `json:"group,omitempty"`
	// An Ephemeral runner disappears after one job.
	Ephemeral bool `json:"ephemeral,omitempty"`

	// The server sets the rest.

	ID     int64 `json:"id"`
	Online bool  `json:"online"`
	// Job is the ID of the job that it is busy with, or 0.
	Job int64 `json:"job,omitempty"`
	// Host is the one that connected it, if any.
	Host string `json:"host,omitempty"`
}

// Busy reports whether GitHub would refuse to remove the runner.
func (r Runner) Busy() bool { return r.Job != 0 }

func (r Runner) idle() bool { return r.Online && !r.Busy() }

func (r Runner) allLabels() []string { return slices.Concat(defaultLabels, r.Labels) }

// Register adds an online runner, without asking for a token. One of the same scope and name is replaced, under a new ID.
func (s *Server) Register(runner Runner) (Runner, error) {
	s.mu.Lock()
	defer s.unlock()
	runner.Host = ""
	return s.register(runner)
}

func (s *Server) register(runner Runner) (Runner, error) {
	if err := runner.Scope.Validate(); err != nil {
		return Runner{}, fmt.Errorf("%s: %w", runner.Scope, err)
	}
	if runner.Name == "" {
		return Runner{}, errors.New("a runner needs a name")
	}
	if old, err := s.runner(runner.Scope, runner.Name); err == nil {
		s.remove(old, "replaced")
		if job := s.job(old.Job); job != nil {
			s.lose(job)
			s.finish(job)
		}
	}
	runner.Scope = runner.Scope.Folded()
	runner.Labels = slices.Clone(runner.Labels)
	runner.ID = s.state.nextID()
	runner.Online = true
	runner.Job = 0
	if runner.Scope.Repository != "" {
		runner.Group = ""
	}
	if organization := runner.Scope.Organization; organization != "" && runner.Group != "" && s.group(organization, runner.Group) == nil {
		s.state.Groups = append(s.state.Groups, Group{Organization: organization, Name: runner.Group})
	}
	s.state.Runners = append(s.state.Runners, &runner)
	s.record("runner %s registered in %s [%s]", runner.Name, runner.Scope, strings.Join(runner.Labels, ", "))
	return runner, nil
}

// SetOnline cuts or restores a runner's connection. A job goes on, so the runner can be offline and busy.
func (s *Server) SetOnline(scope github.Scope, name string, online bool) error {
	s.mu.Lock()
	defer s.unlock()
	runner, err := s.runner(scope, name)
	if err == nil {
		s.setOnline(runner, online)
	}
	return err
}

func (s *Server) setOnline(runner *Runner, online bool) {
	if runner.Online != online {
		runner.Online = online
		s.record("runner %s is %s", runner.Name, runner.status())
	}
}

func (r Runner) status() string {
	if r.Online {
		return "online"
	}
	return "offline"
}

// Runners returns a scope's runners as they really are, in order of ID.
func (s *Server) Runners(scope github.Scope) []Runner {
	s.mu.Lock()
	defer s.unlock()
	return s.runners(scope)
}

func (s *Server) runners(scope github.Scope) []Runner {
	scope = scope.Folded()
	return copies(s.state.Runners, func(r *Runner) bool { return r.Scope == scope })
}

func (s *Server) runner(scope github.Scope, name string) (*Runner, error) {
	folded := scope.Folded()
	runner := first(s.state.Runners, func(r *Runner) bool { return r.Name == name && r.Scope == folded })
	if runner == nil {
		return nil, fmt.Errorf("%s has no runner %q", scope, name)
	}
	return runner, nil
}

func (s *Server) remove(runner *Runner, how string) {
	s.state.Runners = slices.DeleteFunc(s.state.Runners, func(r *Runner) bool { return r == runner })
	s.record("runner %s removed: %s", runner.Name, how)
}
