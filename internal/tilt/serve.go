package tilt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/printable"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
)

// helper is the process behind one row.
type helper struct {
	declaration
	tilt    *api
	cluster *cluster.Client
	probes  *probeServer
	log     func(string)

	// Each reader of the state works at its own pace, and sees only the latest.
	mu      sync.Mutex
	state   row.State
	changes row.ChangeLog
	readers []cluster.Signal
}

// Serve runs a row until ctx ends or, under `tilt ci`, until it fails.
func Serve(ctx context.Context, session Session, name string, out io.Writer) error {
	h := &helper{state: row.Starting(), log: lineWriter(out)}
	socket, err := session.runtimePath(name, ".sock")
	if err == nil {
		h.probes, err = newProbeServer(socket)
	}
	if err != nil {
		return err
	}
	defer h.probes.close()
	if h.tilt, err = session.connect(ctx); err != nil {
		return ignoreStop(ctx, err)
	}
	if h.declaration, err = h.tilt.declaration(ctx, name); err != nil {
		return ignoreStop(ctx, err)
	}
	if h.cluster, err = session.cluster(h.log); err != nil {
		return err
	}

	spec, err := h.spec()
	if err != nil {
		return err
	}
	declared := h.outline(spec).inventory(session)

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	h.tilt.stopWithTilt(running, stop)
	go trimMemory(running)
	if err := h.start(running, stop, spec, declared); err != nil {
		stop(fmt.Errorf("cannot start: %w", err))
	}
	if err := h.alert(running, h.subscribe()); err != nil {
		stop(err)
	}
	h.probes.close()
	if ctx.Err() == nil {
		return fmt.Errorf("%s %w", name, context.Cause(running))
	}
	return h.handOver(declared)
}

// ignoreStop drops an error that only says that the process was told to stop.
func ignoreStop(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// start sets the row to work in the background.
func (h *helper) start(ctx context.Context, stop context.CancelCauseFunc, spec row.Spec, declared inventory.Inventory) error {
	if err := h.tilt.cancelCleanup(ctx, declared); err != nil {
		return err
	}
	left, err := h.tilt.takeNote(ctx, resumeName(h.Row), h.hash)
	if err != nil {
		return err
	}
	if h.Native {
		go h.watchNative(ctx)
		return nil
	}
	go h.showPods(ctx, h.subscribe())
	options := row.Options{
		Name: h.Row, Project: declared.Owner.Project, NamespaceGiven: declared.NamespaceGiven,
		Others: &project{tilt: h.tilt, self: h.Row}, Resume: left.Resume, KubectlFlags: h.tilt.session.kubectlFlags(), Log: h.log,
	}
	if len(h.Images) > 0 {
		go func() { stop(h.runWithImages(ctx, options)) }()
		return nil
	}
	r, err := row.New(h.cluster, spec, options)
	if err != nil {
		return err
	}
	h.Objects = nil // the row has its own copy
	go r.Run(ctx, h.publish)
	return nil
}

// publish takes each new state of the row.
func (h *helper) publish(state row.State) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, line := range h.changes.Lines(state) {
		h.log(line)
	}
	ready := state.Verdict() == readiness.Ready
	h.state = state
	h.probes.set(ready)
	for _, reader := range h.readers {
		reader.Notify()
	}
}

func (h *helper) subscribe() cluster.Signal {
	h.mu.Lock()
	defer h.mu.Unlock()
	reader := cluster.NewSignal()
	reader.Notify()
	h.readers = append(h.readers, reader)
	return reader
}

func (h *helper) latest() row.State {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state
}

// stopWithTilt ends a command if Tilt was killed and so could not.
func (a *api) stopWithTilt(ctx context.Context, stop context.CancelCauseFunc) {
	changed := cluster.NewSignal()
	cache := watch[struct{}](ctx, a, cluster.Query{Resource: sessions, Fields: cluster.Named("none")}, changed.Notify)
	go func() {
		for changed.Wait(ctx) {
			if _, err := cache.Items(); errors.Is(err, syscall.ECONNREFUSED) {
				stop(errors.New("stops, since the Tilt that started it has gone"))
			}
		}
	}()
}

func lineWriter(out io.Writer) func(string) {
	var mu sync.Mutex
	return func(line string) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = fmt.Fprintln(out, printable.Text(line))
	}
}

// runRow runs r in the background. Once stop has returned, report is not called again.
func runRow(ctx context.Context, r *row.Row, report func(row.State)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.Run(ctx, report)
	}()
	return func() { cancel(); <-done }
}
