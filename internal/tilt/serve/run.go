package serve

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/linkkind"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/cleanup"
	"github.com/crdlink/crdlink/internal/tilt/display"
	"github.com/crdlink/crdlink/internal/tilt/load"
	"github.com/crdlink/crdlink/internal/tilt/native"
)

// run is one spec of a row at work.
type run struct {
	beginning
	declaration load.Declaration
	declared    inventory.Inventory
	tilt        *api.Client
	cluster     *cluster.Client
	display     *display.Connection
	// linkKinds holds the declarations that may be about any of kindNames.
	kindNames []kinds.Name
	linkKinds linkkind.Set
	// processes is nil unless the row runs some.
	processes *processes
	// rebuilt is called once the row is ready with a new build of an image.
	rebuilt func()

	cancel  context.CancelFunc
	workers sync.WaitGroup
	stopped atomic.Bool
	// recovering is set once the run has triggered its own row, to clear the red.
	recovering atomic.Bool

	saving sync.Mutex
	output sync.Mutex
	client *connection
	// leaving is set while the client waits for its follower.
	leaving *departure

	// Each reader of the state works at its own pace, and sees only the latest.
	mu sync.Mutex
	// state is that of the objects, with the processes added.
	state, objects row.State
	changes        row.ChangeLog
	readers        []cluster.Signal
	saved          milestone
	// running holds the images that the state is about.
	running map[string]build
}

// milestone is the part of a state whose change is worth recording.
type milestone struct {
	applied, ready, failed bool
	finished               int
}

// start sets a row to work in the background.
func (s *supervisor) start(ctx context.Context, c *connection, from beginning) (*run, error) {
	shared, err := s.connect()
	if err != nil {
		return nil, err
	}
	declaration, err := load.DecodeDeclaration(from.spec, from.hash)
	if err != nil {
		return nil, err
	}
	spec, err := declaration.FullSpec()
	if err != nil {
		return nil, err
	}
	// A status from an earlier run says nothing of today's code, and `tilt ci` would end on it.
	from.recreate = from.recreate || s.tilt.Session.CI && s.record == nil && len(declaration.RecreateOn) > 0
	r := &run{beginning: from, declaration: declaration, tilt: s.tilt, cluster: shared.client, display: s.display, client: c, state: row.Starting(), objects: row.Starting()}
	r.declared = declaration.Outline(spec).Inventory(s.tilt.Session)
	if err := cleanup.Cancel(ctx, s.tilt, r.declared); err != nil {
		return nil, err
	}
	declaredKinds, err := s.kinds.Declared(ctx)
	if err != nil {
		return nil, err
	}
	r.kindNames = spec.KindNames()
	r.linkKinds = r.concerning(declaredKinds)
	s.noteHostGroups(declaration, spec)
	if err := s.runProcesses(ctx, r); err != nil {
		return nil, err
	}
	r.rebuilt = s.announcer(ctx)
	work, err := r.prepare(spec, row.Options{
		LinkKinds: r.linkKinds, Context: s.tilt.Session.Context, RunsOnHost: s.runsOnHost,
		Name: c.Row, Project: r.declared.Owner.Project, NamespaceGiven: r.declared.NamespaceGiven, Shared: shared.watches,
		Others: s.project.SeenFrom(c.Row), Resume: from.progress, Refresh: from.refresh, Recreate: from.recreate,
		KubectlFlags: s.tilt.Session.KubectlFlags(), Log: r.log,
	})
	if err != nil {
		return nil, err
	}
	if from.recreate {
		r.saveRecord(nil) // a later helper has to apply what this one deletes
	} else {
		r.saveRecord(from.progress)
	}
	if len(manifest.Custom(r.declared.Objects)) > 0 && !s.tilt.Session.CI {
		s.watchButtons()
	}
	if from.afresh {
		r.checkRecreateOn(ctx)
	}

	ctx, r.cancel = context.WithCancel(cluster.WithWarnings(ctx, r.log))
	if r.processes != nil {
		r.workers.Go(func() { r.showProcesses(ctx) })
	}
	r.workers.Go(func() { r.failOn(work(ctx)) })
	r.workers.Go(func() { r.failOn(r.alert(ctx, r.subscribe())) })
	if !declaration.Native {
		r.workers.Go(func() { r.showPods(ctx, r.subscribe()) })
	}
	return r, nil
}

// prepare returns what publishes the row's states until its context ends.
func (r *run) prepare(spec row.Spec, options row.Options) (func(context.Context) error, error) {
	if r.processes != nil {
		options.WorkloadsSent = r.processes.Applied
	}
	switch {
	case r.declaration.Native:
		return func(ctx context.Context) error {
			native.Run(ctx, native.Options{
				Tilt: r.tilt, Cluster: r.cluster, Shared: options.Shared, Display: r.display, Row: options.Name, LinkKinds: options.LinkKinds, Log: r.log, Publish: r.publish,
			})
			return nil
		}, nil
	case len(r.declaration.Images) > 0:
		return func(ctx context.Context) error { return r.runWithImages(ctx, options) }, nil
	}
	r.declaration.Objects = nil // the row has its own copy
	linked, err := row.New(r.cluster, spec, options)
	return func(ctx context.Context) error {
		linked.Run(ctx, r.publish)
		return nil
	}, err
}

// stop returns once the run publishes no more. It may be called again.
func (r *run) stop() {
	r.stopped.Store(true)
	r.cancel()
	r.workers.Wait()
}

func (r *run) failOn(err error) {
	if err != nil {
		r.connection().exit(r.declaration.Row + " " + err.Error())
	}
}

// continuation is where the next run begins, if it is not to apply again.
func (r *run) continuation() beginning {
	from := r.beginning
	from.afresh = false
	from.refresh = false
	r.mu.Lock()
	defer r.mu.Unlock()
	if progress := r.state.Progress(); progress != nil {
		from.progress, from.builds = progress, r.running
		from.recreate = false
	}
	return from
}

func (r *run) connection() *connection {
	r.output.Lock()
	defer r.output.Unlock()
	return r.client
}

func (r *run) log(line string) { r.connection().log(line) }

func (r *run) record() *record {
	return &record{Hash: r.hash, Client: r.connection().Request, AppliedAt: r.appliedAt, Declared: r.declared}
}

func (r *run) saveRecord(progress row.Progress) {
	r.saving.Lock()
	defer r.saving.Unlock()
	saved := r.record()
	// An image may be built while no helper runs, and then has to be applied.
	if len(r.declaration.Images) == 0 {
		saved.Progress = progress
	}
	if err := saved.save(r.tilt.Session); err != nil {
		r.log("warning: " + err.Error())
	}
}

// publish takes each new state of the row's objects.
func (r *run) publish(state row.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.objects = state
	r.publishLocked()
}

func (r *run) republish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.publishLocked()
}

func (r *run) publishLocked() {
	state := r.objects
	if r.processes != nil {
		state = state.With(r.processes.items()...)
	}
	for _, line := range r.changes.Lines(state) {
		r.log(line)
	}
	reached := milestone{state.Applied, state.Verdict() == readiness.Ready, state.Verdict() == readiness.Failed, state.Finished()}
	r.connection().setReady(reached.ready)
	if reached != r.saved {
		r.saved = reached
		r.saveRecord(state.Progress())
	}
	r.state = state
	for _, reader := range r.readers {
		reader.Notify()
	}
}

func (r *run) subscribe() cluster.Signal {
	r.mu.Lock()
	defer r.mu.Unlock()
	reader := cluster.NewSignal()
	reader.Notify()
	r.readers = append(r.readers, reader)
	return reader
}

func (r *run) latest() row.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}
