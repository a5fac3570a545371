package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/gofrs/flock"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/probe"
)

const (
	helperStartTimeout = time.Minute
	// startAgainAfter covers a helper that dies before it listens. One that is merely slow makes the next exit.
	startAgainAfter = 5 * time.Second
	// reconnectAfter is long enough for a Tilt that is shutting down to stop the client too.
	reconnectAfter = 500 * time.Millisecond
	// A helper that is lost maxLosses times, each time within steadyAfter, is not started again until the row is.
	maxLosses   = 5
	steadyAfter = 30 * time.Second
)

var errHelperLost = errors.New("crdlink's helper has stopped")

// client is the process behind one row.
type client struct {
	request  Request
	session  tilt.Session
	log      func(string)
	setReady func(bool)
}

// RunClient shows a row until ctx ends, or until the helper gives the cause with which it has to fail.
func RunClient(ctx context.Context, session tilt.Session, request Request, out io.Writer) error {
	c := &client{request: request, session: session, log: tilt.LineWriter(out), setReady: func(bool) {}}
	if !request.Follower {
		answers, err := probe.Open(session.ProbePath(request.Row))
		if err != nil {
			return err
		}
		defer answers.Close()
		c.setReady = answers.Set
	}
	for losses := 1; ; losses++ {
		began := time.Now()
		err := c.follow(ctx)
		c.setReady(false)
		if !errors.Is(err, errHelperLost) || !cluster.Pause(ctx, reconnectAfter) {
			return tilt.IgnoreStop(ctx, err)
		}
		if time.Since(began) > steadyAfter {
			losses = 1
		}
		if losses == maxLosses {
			return fmt.Errorf("%s failed: %w %d times in a row; see Tilt's log of all resources, then refresh the row", request.Row, err, losses)
		}
		c.log(err.Error() + "; the row is not ready until a new one has judged it")
	}
}

// follow does what one helper says.
func (c *client) follow(ctx context.Context) error {
	socket, err := c.connect(ctx)
	if err != nil {
		return fmt.Errorf("%s cannot start: %w", c.request.Row, err)
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if json.NewEncoder(socket).Encode(c.request) != nil {
		return errHelperLost
	}
	for messages := json.NewDecoder(socket); ; {
		var m message
		switch {
		case messages.Decode(&m) != nil:
			return errHelperLost
		case m.Exit != nil && *m.Exit == "":
			return nil
		case m.Exit != nil:
			return errors.New(*m.Exit)
		case m.Ready != nil:
			c.setReady(*m.Ready)
		case m.Checkpoint != nil:
			c.request.Checkpoint = m.Checkpoint
		default:
			c.log(m.Log)
		}
	}
}

// connect has Tilt start the helper if none answers. Of the clients that find none, the one that gets the lock does so.
func (c *client) connect(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, helperStartTimeout)
	defer cancel()
	path, err := helperPath(c.session, ".sock")
	if err != nil {
		return nil, err
	}
	lock := flock.New(c.session.Path("start-helper.lock"))
	defer func() { _ = lock.Unlock() }()
	var startedAt time.Time
	for failures := 0; ctx.Err() == nil; failures++ {
		socket, err := new(net.Dialer).DialContext(ctx, "unix", path)
		switch {
		case err == nil:
			return socket, nil
		case !lock.Locked():
			_, err = lock.TryLock()
		case time.Since(startedAt) > startAgainAfter:
			startedAt = time.Now()
			err = c.startHelper(ctx)
		default:
			err = nil
		}
		if err != nil {
			return nil, fmt.Errorf("starting crdlink's helper: %w", err)
		}
		cluster.Pause(ctx, cluster.Backoff(failures, 2*time.Millisecond, 25*time.Millisecond))
	}
	return nil, fmt.Errorf("crdlink's helper has not answered in %s; see Tilt's log of all resources, then refresh the row", helperStartTimeout)
}

// startHelper leaves the process to Tilt, which would kill a child of this one with it.
func (c *client) startHelper(ctx context.Context) error {
	a, err := api.Connect(ctx, c.session)
	if err != nil {
		return err
	}
	_, err = a.StartCommand(ctx, "", "helper")
	return err
}
