package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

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

	helperLost = "crdlink's helper has stopped"
)

// relayScript prints the helper's lines, which are its input. When those end without an exit, it runs its arguments.
const relayScript = `while IFS= read -r line; do
case $line in ` + exitPrefix + `*) exit "${line#?}";; esac
printf '%s\n' "${line#?}" >&2
done
exec "$@" </dev/null`

// Client is the process behind one row.
type Client struct {
	Request
	// Losses counts the helpers that the client has lost in a row. It reached the last at ConnectedAt.
	Losses      int       `json:"losses,omitempty"`
	ConnectedAt time.Time `json:"connectedAt,omitzero"`
}

// RunClient hands a row to the helper, and then becomes a shell that prints the row's log, which takes a tenth of the memory.
// If the helper is lost, the shell becomes this program again.
func RunClient(ctx context.Context, session tilt.Session, c Client, out io.Writer) error {
	c.PID = os.Getpid()
	if !c.Follower {
		answers, err := probe.Open(session.ProbePath(c.Row))
		if err != nil {
			return err
		}
		defer answers.Close()
		if c.Losses > 0 {
			answers.Repeat()
		}
	}
	if c.Losses > 0 {
		if !cluster.Pause(ctx, reconnectAfter) {
			return nil
		}
		if time.Since(c.ConnectedAt) > steadyAfter {
			c.Losses = 1
		}
		if c.Losses == maxLosses {
			return fmt.Errorf("%s failed: %s %d times in a row; see Tilt's log of all resources, then refresh the row", c.Row, helperLost, c.Losses)
		}
		tilt.LineWriter(out)(helperLost + "; the row is not ready until a new one has judged it")
	}
	socket, err := connect(ctx, session)
	if err == nil {
		err = c.relay(ctx, socket)
	}
	return tilt.IgnoreStop(ctx, fmt.Errorf("%s cannot start: %w", c.Row, err))
}

// relay returns only if the shell cannot be started.
func (c Client) relay(ctx context.Context, socket *net.UnixConn) error {
	_ = json.NewEncoder(socket).Encode(c.Request) // the shell notices a helper that has gone
	c.Losses++
	c.ConnectedAt = time.Now()
	next, _ := json.Marshal(c) // plain fields
	self, selfErr := os.Executable()
	input, inputErr := socket.File()
	if err := errors.Join(selfErr, inputErr); err != nil {
		return err
	}
	descriptor := int(input.Fd())
	if err := errors.Join(unix.SetNonblock(descriptor, false), unix.Dup2(descriptor, unix.Stdin)); err != nil {
		return err
	}
	// A request to stop that has been caught would be lost with this program.
	signal.Reset()
	if err := ctx.Err(); err != nil {
		return err
	}
	return unix.Exec("/bin/sh", []string{"sh", "-c", relayScript, "crdlink", self, "tilt", "rejoin", string(next)}, os.Environ())
}

// connect has Tilt start the helper if none answers. Of the clients that find none, the one that gets the lock does so.
func connect(ctx context.Context, session tilt.Session) (*net.UnixConn, error) {
	ctx, cancel := context.WithTimeout(ctx, helperStartTimeout)
	defer cancel()
	path, err := helperPath(session, ".sock")
	if err != nil {
		return nil, err
	}
	lock := flock.New(session.Path("start-helper.lock"))
	defer func() { _ = lock.Unlock() }()
	var startedAt time.Time
	for failures := 0; ctx.Err() == nil; failures++ {
		socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
		switch {
		case err == nil:
			return socket, nil
		case !lock.Locked():
			_, err = lock.TryLock()
		case time.Since(startedAt) > startAgainAfter:
			startedAt = time.Now()
			err = startHelper(ctx, session)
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
func startHelper(ctx context.Context, session tilt.Session) error {
	a, err := api.Connect(ctx, session)
	if err != nil {
		return err
	}
	_, err = a.StartCommand(ctx, "", "helper")
	return err
}
