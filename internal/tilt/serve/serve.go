// Package serve runs a row for as long as Tilt shows it.
package serve

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/cleanup"
	"github.com/crdlink/crdlink/internal/tilt/load"
	"github.com/crdlink/crdlink/internal/tilt/native"
	"github.com/crdlink/crdlink/internal/tilt/project"
)

// helper is the process behind one row.
type helper struct {
	load.Declaration
	tilt    *api.Client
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
func Serve(ctx context.Context, session tilt.Session, name string, out io.Writer) error {
	h := &helper{state: row.Starting(), log: tilt.LineWriter(out)}
	socket, err := session.RuntimePath(name, ".sock")
	if err == nil {
		h.probes, err = newProbeServer(socket)
	}
	if err != nil {
		return err
	}
	defer h.probes.close()
	h.tilt, err = api.Connect(ctx, session)
	if err != nil {
		return tilt.IgnoreStop(ctx, err)
	}
	h.Declaration, err = startedDeclaration(ctx, h.tilt, name)
	if err != nil {
		return tilt.IgnoreStop(ctx, err)
	}
	h.cluster, err = session.Cluster(h.log)
	if err != nil {
		return err
	}

	spec, err := h.FullSpec()
	if err != nil {
		return err
	}
	declared := h.Outline(spec).Inventory(session)

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	h.tilt.StopWithTilt(running, stop)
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
	return cleanup.HandOver(h.tilt, declared)
}

// start sets the row to work in the background.
func (h *helper) start(ctx context.Context, stop context.CancelCauseFunc, spec row.Spec, declared inventory.Inventory) error {
	if err := cleanup.Cancel(ctx, h.tilt, declared); err != nil {
		return err
	}
	left, err := takeNote(ctx, h.tilt, resumeName(h.Row), h.Hash)
	if err != nil {
		return err
	}
	if h.Native {
		go native.Run(ctx, native.Options{Tilt: h.tilt, Cluster: h.cluster, Row: h.Row, Log: h.log, Publish: h.publish})
		return nil
	}
	go h.showPods(ctx, h.subscribe())
	options := row.Options{
		Name: h.Row, Project: declared.Owner.Project, NamespaceGiven: declared.NamespaceGiven,
		Others: project.New(h.tilt, h.Row), Resume: left.Resume, KubectlFlags: h.tilt.Session.KubectlFlags(), Log: h.log,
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
