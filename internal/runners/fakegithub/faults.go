package fakegithub

import (
	"net/http"
	"slices"
	"time"

	"github.com/crdlink/crdlink/internal/runners/github"
)

// Failure makes API requests fail.
type Failure struct {
	// Route and Scope choose the requests. Left empty, they match all.
	Route Route
	Scope github.Scope
	// Status is the answer: 404 hides a scope, 403 withholds a permission, 429 is a secondary limit.
	// With 0 the connection breaks in mid-answer.
	Status     int
	RetryAfter time.Duration
	// Times is how many requests fail. With 0 all do, until ClearFailures.
	Times int
	// Applied lets the request take effect first, as when only its answer is lost.
	Applied bool
}

type faults struct {
	failures      []*Failure
	frozen        map[github.Scope][]Runner
	startOnDelete func(Runner) bool
	intercept     func(Route)
}

// Fail adds a failure. A request meets the oldest that matches it.
func (s *Server) Fail(failure Failure) {
	s.mu.Lock()
	defer s.unlock()
	failure.Scope = failure.Scope.Folded()
	s.faults.failures = append(s.faults.failures, &failure)
}

// ClearFailures undoes every Fail.
func (s *Server) ClearFailures() {
	s.mu.Lock()
	defer s.unlock()
	s.faults.failures = nil
}

// FreezeListing makes a scope's listing show its runners as they are now, until thaw. Requests by name or ID stay true.
func (s *Server) FreezeListing(scope github.Scope) (thaw func()) {
	s.mu.Lock()
	defer s.unlock()
	if s.faults.frozen == nil {
		s.faults.frozen = map[github.Scope][]Runner{}
	}
	s.faults.frozen[scope.Folded()] = s.runners(scope)
	return func() {
		s.mu.Lock()
		defer s.unlock()
		delete(s.faults.frozen, scope.Folded())
	}
}

// StartJobOnDelete asks when about each idle runner whose DELETE has arrived. On true, Occupy comes first, so the DELETE
// is refused although every listing showed the runner idle. when may call the Server. nil turns this off.
func (s *Server) StartJobOnDelete(when func(Runner) bool) {
	s.mu.Lock()
	defer s.unlock()
	s.faults.startOnDelete = when
}

func (s *Server) raceDelete(runner Runner) {
	if when := s.faults.startOnDelete; when != nil && runner.idle() {
		s.unlocked(func() {
			if when(runner) {
				// An error means that the runner is no longer idle.
				_, _ = s.Occupy(runner.Scope, runner.Name)
			}
		})
	}
}

// Intercept calls before when a request with a token has been admitted, and is yet to be served.
// before may block, and may call the Server. nil turns this off.
func (s *Server) Intercept(before func(Route)) {
	s.mu.Lock()
	defer s.unlock()
	s.faults.intercept = before
}

// unlocked runs a test's code in the middle of a request. Other requests may pass meanwhile.
func (s *Server) unlocked(run func()) {
	s.unlock()
	defer s.mu.Lock()
	run()
}

// disturb runs serve unless a failure takes its place.
func (t *faults) disturb(route Route, scope github.Scope, serve func() answer) answer {
	f := first(t.failures, func(f *Failure) bool {
		return (f.Route == "" || f.Route == route) && (f.Scope == github.Scope{} || f.Scope == scope)
	})
	if f == nil {
		return serve()
	}
	if f.Times--; f.Times == 0 {
		t.failures = slices.DeleteFunc(t.failures, func(other *Failure) bool { return other == f })
	}
	if f.Applied {
		serve()
	}
	a := refuse(f.Status, http.StatusText(f.Status))
	if f.RetryAfter > 0 {
		a = a.retryAfter(f.RetryAfter)
	}
	return a
}
