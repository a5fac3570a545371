package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// Tilt runs a probe once a second at most. One that is already running, and ends at the moment of
// a change, is far quicker: so a probe is held until the answer differs from the last one given.
const (
	longestHold = 100 * time.Second
	// confirmHold bounds the probe that follows a change, in case Tilt had abandoned the one that carried it.
	confirmHold = 2 * time.Second
	// startupWait is how long a probe waits for a helper that is still starting.
	startupWait = 5 * time.Second
)

// Probe reports whether the helper at socket says that its row is ready. A helper that is absent, or that dies, says no.
func Probe(ctx context.Context, socket string) bool {
	giveUp := time.Now().Add(startupWait)
	for failures := 0; ; failures++ {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err == nil {
			defer func() { _ = conn.Close() }()
			answer := make([]byte, 1)
			_, err = conn.Read(answer)
			return err == nil && answer[0] == 1
		}
		if time.Now().After(giveUp) || !cluster.Pause(ctx, cluster.Backoff(failures, 5*time.Millisecond, 50*time.Millisecond)) {
			return false
		}
	}
}

// probeServer answers probes.
type probeServer struct {
	listener net.Listener

	mu       sync.Mutex
	ready    bool
	reported bool
	// confirmed is set once two answers in a row were the same.
	confirmed bool
	changed   chan struct{}
}

func newProbeServer(socket string) (*probeServer, error) {
	if err := os.Remove(socket); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "unix", socket)
	if err != nil {
		return nil, fmt.Errorf("listening for Tilt's probe: %w", err)
	}
	b := &probeServer{listener: listener, confirmed: true, changed: make(chan struct{})}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go b.answer(conn)
		}
	}()
	return b, nil
}

func (b *probeServer) close() {
	b.set(false)
	_ = b.listener.Close()
}

func (b *probeServer) set(ready bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if ready != b.ready {
		close(b.changed)
		b.ready = ready
		b.changed = make(chan struct{})
	}
}

func (b *probeServer) answer(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	b.mu.Lock()
	news, changed, hold := b.ready != b.reported, b.changed, longestHold
	if !b.confirmed {
		hold = confirmHold
	}
	b.mu.Unlock()
	if !news {
		select {
		case <-changed:
		case <-time.After(hold):
		}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	answer := []byte{0}
	if b.ready {
		answer[0] = 1
	}
	if _, err := conn.Write(answer); err == nil {
		b.reported, b.confirmed = b.ready, b.ready == b.reported
	}
}
