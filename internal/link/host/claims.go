package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// claims holds locks that all of a user's rows can see, in any Tilt. They end with this program.
type claims struct {
	folder, owner string
	held          map[string]*flock.Flock
}

// take returns who has the claim, if somebody else does.
func (c *claims) take(name string) (holder string, _ error) {
	if c.held[name] != nil {
		return "", nil
	}
	lock := flock.New(filepath.Join(c.folder, name+".claim"))
	locked, err := lock.TryLock()
	if err != nil {
		return "", err
	}
	if !locked {
		text, err := os.ReadFile(lock.Path())
		return "process " + string(text), err
	}
	if c.held == nil {
		c.held = map[string]*flock.Flock{}
	}
	c.held[name] = lock
	return "", os.WriteFile(lock.Path(), []byte(c.owner), 0o600)
}

func (c *claims) releaseAll() {
	for _, lock := range c.held {
		_ = lock.Unlock() // closing the file does it too
	}
	c.held = nil
}

// claimPorts makes sure that no stranger would answer the probes or the webhooks.
func (r *runner) claimPorts(ctx context.Context) error {
	for _, wanted := range r.next.probes.ports {
		holder, err := r.claims.take(fmt.Sprint("port-", wanted.onHost))
		if err != nil {
			return err
		}
		if holder == "" && isListening(ctx, wanted.onHost) {
			holder = "another program"
		}
		if holder == "" {
			continue
		}
		problem := fmt.Sprintf("it needs port %d for its %s, and %s has that; stop that one", wanted.onHost, wanted.purpose, holder)
		if r.hasWorkload() {
			problem += fmt.Sprintf(", or have this one listen elsewhere and say so, as in ports={%d: %d}", wanted.inContainer, otherPort(wanted.onHost))
		}
		return errors.New(problem)
	}
	return nil
}

// claimContainer makes sure that no other process takes the same container's place, since no leader is elected.
func (r *runner) claimContainer() error {
	if !r.hasWorkload() {
		return nil
	}
	id := sha256.Sum256(fmt.Append(nil, r.group.server.Server, " ", r.Workload, " ", r.Container))
	holder, err := r.claims.take(fmt.Sprintf("container-%x", id[:8]))
	r.runsElsewhere = holder != ""
	if r.runsElsewhere {
		return fmt.Errorf("it is already running, as %s; stop that Tilt", holder)
	}
	return err
}

func isListening(ctx context.Context, port int32) bool {
	return closed(new(net.Dialer).DialContext(ctx, "tcp", loopbackAddress(port))) == nil
}

// otherPort gives an example, which for a usual port is easy to recognise.
func otherPort(taken int32) int32 {
	if taken < 10000 {
		return taken + 10000
	}
	return taken - 1
}
