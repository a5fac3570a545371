package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/display"
	"github.com/crdlink/crdlink/internal/tilt/load"
	"github.com/crdlink/crdlink/internal/tilt/probe"
	"github.com/crdlink/crdlink/internal/tilt/project"
)

// helper holds what the rows of one Tilt share.
type helper struct {
	tilt    *api.Client
	display *display.Connection
	project *project.Project
	kinds   project.Kinds
	// connect gives its error to each row, on whose log it belongs.
	connect func() (sharedCluster, error)
	log     func(string)

	// hosted runs the rows' processes. watchButtons starts once, with the first row that has a button.
	hosted       sync.WaitGroup
	watchButtons func()
	// hostGroups has a key for each API group whose operator is among those processes.
	hostGroups sync.Map

	mu   sync.Mutex
	rows map[string]*supervisor
}

type sharedCluster struct {
	client  *cluster.Client
	watches *row.Shared
}

// RunHelper serves the clients of a session until ctx ends or Tilt has gone.
func RunHelper(ctx context.Context, session tilt.Session, out io.Writer) error {
	a, err := api.Connect(ctx, session)
	if err != nil {
		return tilt.IgnoreStop(ctx, err)
	}
	path, err := helperPath(session, ".sock")
	if err != nil {
		return err
	}
	// Two helpers would each apply a row. One may have been slow to start, or still be stopping.
	lock := flock.New(session.Path(tilt.ShortHash(path) + ".lock"))
	if locked, err := lock.TryLock(); !locked {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	listener, err := listen(ctx, path)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	a.StopWithTilt(ctx, stop)
	go trimMemory(ctx)
	h := newHelper(ctx, a, tilt.LineWriter(out))
	err = h.accept(ctx, listener)
	stop(nil)
	h.hosted.Wait()
	return err
}

func listen(ctx context.Context, path string) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	return new(net.ListenConfig).Listen(ctx, "unix", path)
}

func newHelper(ctx context.Context, a *api.Client, log func(string)) *helper {
	h := &helper{tilt: a, display: display.NewConnection(a), project: project.New(ctx, a), log: log, rows: map[string]*supervisor{}}
	h.connect = sync.OnceValues(func() (sharedCluster, error) {
		client, err := a.Session.Cluster(log)
		if err != nil {
			return sharedCluster{}, err
		}
		return sharedCluster{client, row.NewShared(ctx, client)}, nil
	})
	h.watchButtons = sync.OnceFunc(func() { go h.followButtons(ctx) })
	kindsChanged := cluster.NewSignal()
	h.kinds = project.WatchKinds(ctx, a, kindsChanged.Notify)
	go h.followKinds(ctx, kindsChanged)
	for _, earlier := range loadRecords(a.Session) {
		h.supervisorOf(earlier.Declared.Owner.Row).inherit(ctx, earlier)
	}
	return h
}

// accept also ends once the program has been built anew, so that the clients start the new one.
func (h *helper) accept(ctx context.Context, listener net.Listener) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	running, err := os.Stat(self)
	if err != nil {
		return err
	}
	for number := 1; ; number++ {
		socket, err := listener.Accept()
		if err != nil {
			return tilt.IgnoreStop(ctx, fmt.Errorf("accepting a row: %w", err))
		}
		if current, err := os.Stat(self); err == nil && !os.SameFile(running, current) {
			return nil
		}
		go h.serve(ctx, &connection{socket: socket, number: number})
	}
}

func (h *helper) serve(ctx context.Context, c *connection) {
	defer func() { _ = c.socket.Close() }()
	if json.NewDecoder(c.socket).Decode(&c.Request) != nil {
		return
	}
	if !c.Follower {
		var err error
		c.probe, err = probe.Open(h.tilt.Session.ProbePath(c.Row))
		if err != nil {
			c.exit(err.Error())
			return
		}
		defer c.probe.Close()
	}
	s := h.supervisorOf(c.Row)
	s.attach(ctx, c)
	_, _ = io.Copy(io.Discard, c.socket)
	c.setReady(false)
	s.detach(ctx, c)
}

func (h *helper) supervisorOf(name string) *supervisor {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.rows[name] == nil {
		h.rows[name] = &supervisor{helper: h, name: name, stopWaiting: func() {}}
	}
	return h.rows[name]
}

func (h *helper) supervisors() []*supervisor {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.rows))
}

// noteHostGroups keeps other rows from advising to run an operator that runs already.
func (h *helper) noteHostGroups(declaration load.Declaration, spec row.Spec) {
	if declaration.Host == nil && !declaration.HostOperated {
		return
	}
	for _, definition := range spec.Definitions() {
		h.hostGroups.Store(definition.Group, true)
	}
	for _, kind := range spec.Kinds {
		_, group, _ := strings.Cut(kind, ".")
		h.hostGroups.Store(group, true)
	}
}

func (h *helper) runsOnHost(group string) bool {
	_, runs := h.hostGroups.Load(group)
	return runs
}
