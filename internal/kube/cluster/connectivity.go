package cluster

import (
	"context"
	"net"
	"sync"
	"time"
)

// contact records whether the server has answered since a connection to it last closed.
type contact struct {
	mu    sync.Mutex
	state contactState
}

type contactState struct {
	lost bool
	// unpinged is set if the last answer came over HTTP/1.1.
	unpinged bool
	// replaced is closed when the state changes.
	replaced chan struct{}
}

func newContact() *contact { return &contact{state: contactState{replaced: make(chan struct{})}} }

func (c *contact) get() contactState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

func (c *contact) answered(pinged bool) {
	c.update(func(state *contactState) { state.lost, state.unpinged = false, !pinged })
}

func (c *contact) lose() {
	c.update(func(state *contactState) { state.lost = true })
}

func (c *contact) update(change func(*contactState)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.state
	change(&c.state)
	if c.state != before {
		close(before.replaced)
		c.state.replaced = make(chan struct{})
	}
}

// trackedConn tells of its closing, which is how a failed ping or keep-alive shows.
type trackedConn struct {
	net.Conn
	contact *contact
}

func (c *trackedConn) Close() error {
	c.contact.lose()
	return c.Conn.Close()
}

// Monitor calls report with an error when the server is out of reach, and with nil once it is back, until ctx ends.
// It needs no watch and no rights, and makes no request while a connection answers its pings.
func (c *Client) Monitor(ctx context.Context, report func(error)) {
	gap := &outage{timeout: c.timeouts.reconnect, report: report}
	for ctx.Err() == nil {
		state := c.contact.get()
		if state.lost {
			c.regainContact(ctx, gap, state.replaced)
			continue
		}
		var probe <-chan time.Time
		if state.unpinged {
			probe = time.After(c.timeouts.probeEvery)
		}
		select {
		case <-probe:
			c.contact.lose()
		case <-state.replaced:
		case <-ctx.Done():
		}
	}
}

// regainContact returns once any request of the client has been answered.
func (c *Client) regainContact(ctx context.Context, gap *outage, answered <-chan struct{}) {
	probing, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		select {
		case <-answered:
		case <-probing.Done():
		}
	}()
	gap.begin(errNoAnswer)
	// A watch that opens again in the first pause makes the request needless.
	for Pause(probing, c.timeouts.reconnect/4) {
		attempt, cancel := context.WithTimeoutCause(probing, c.timeouts.open, errNoAnswer)
		err := c.GetPath(attempt, "/version", nil)
		cancel()
		select {
		case <-answered: // a refusal is an answer too
		case <-ctx.Done():
		default:
			gap.fail(err)
		}
	}
	gap.end()
	if ctx.Err() == nil {
		gap.report(nil)
	}
}
