package fakegithub

import (
	"fmt"
	"maps"
)

// Host is a runner's process. It is remembered until Disconnect, so that it does not register again once removed.
type Host struct {
	// Done is set when its ephemeral runner has finished its job, and the process would exit.
	Done bool `json:"done,omitempty"`
}

// Connect registers a runner as its process would: with a registration token of its scope that has not expired.
// host is any text that identifies the process.
func (s *Server) Connect(host, token string, runner Runner) error {
	s.mu.Lock()
	defer s.unlock()
	switch granted, live := s.grant(token); {
	case !live || granted.Installation != 0:
		return fmt.Errorf("its registration token has expired, or was not issued by %s", s.WebURL())
	case granted.Scope != runner.Scope.Folded():
		return fmt.Errorf("its registration token is for %s, not %s", granted.Scope, runner.Scope)
	}
	runner.Host = host
	if _, err := s.register(runner); err != nil {
		return err
	}
	s.state.Hosts[host] = Host{}
	return nil
}

// Disconnect says that a host's process has ended. Its runner goes offline, and the job that it was running is lost.
// As on GitHub, the runner stays busy for a while: here, until that job would have ended.
func (s *Server) Disconnect(host string) {
	s.mu.Lock()
	defer s.unlock()
	if _, known := s.state.Hosts[host]; !known {
		return
	}
	delete(s.state.Hosts, host)
	s.dirty = true
	if runner := first(s.state.Runners, func(r *Runner) bool { return r.Host == host }); runner != nil {
		s.setOnline(runner, false)
		if job := s.job(runner.Job); job != nil {
			s.lose(job)
		}
	}
}

// Hosts returns those that are connected.
func (s *Server) Hosts() map[string]Host {
	s.mu.Lock()
	defer s.unlock()
	return maps.Clone(s.state.Hosts)
}
