package serve

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/printable"
	"github.com/crdlink/crdlink/internal/link/host"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

const (
	// maxHeldLines bounds the output that is kept while a row is between two clients.
	maxHeldLines = 1000
	// maxNamedFiles bounds the line about an edit.
	maxNamedFiles = 3
)

// processes is what a row runs on this machine. It outlasts the row's runs, so that turning red and green again restarts nothing.
type processes struct {
	*host.Group
	spec    *host.Spec
	changes cluster.Broadcast
	// stop returns once every process has ended.
	stop func()

	mu sync.Mutex
	// output is nil while the row has no run.
	output func(line string)
	held   []string
}

// runProcesses brings those of the row into line with a run that is about to start.
func (s *supervisor) runProcesses(ctx context.Context, r *run) (err error) {
	spec := r.declaration.Host
	if s.processes != nil && !reflect.DeepEqual(s.processes.spec, spec) {
		s.stopProcesses()
	}
	if spec == nil {
		return nil
	}
	switch {
	case s.processes == nil:
		s.processes, err = s.startProcesses(ctx, spec, r.cluster)
		if err != nil {
			return err
		}
	case r.refresh:
		s.processes.Rebuild()
		s.processes.Reapplying()
	case r.afresh:
		s.processes.Reapplying()
	}
	if len(r.declaration.Spec.OnHost) == 0 || r.progress != nil {
		s.processes.Applied()
	}
	r.processes = s.processes
	return nil
}

func (s *supervisor) startProcesses(ctx context.Context, spec *host.Spec, client *cluster.Client) (*processes, error) {
	options, err := s.tilt.Session.HostOptions(client, s.name)
	if err != nil {
		return nil, err
	}
	p := &processes{spec: spec}
	options.Log = p.log
	options.Output = p.write
	options.Changed = p.changes.Notify
	options.Rebuilt = s.announcer(ctx)
	p.Group, err = host.NewGroup(*spec, options)
	if err != nil {
		return nil, err
	}
	running, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	p.stop = func() { cancel(); <-ended }
	s.hosted.Go(func() {
		defer close(ended)
		p.Run(running)
	})
	if len(spec.Deps) > 0 {
		go p.followDeps(running, s.tilt, s.name, time.Now())
	}
	return p, nil
}

func (s *supervisor) stopProcesses() {
	if s.processes != nil {
		s.processes.stop()
		s.processes = nil
	}
}

func (p *processes) log(text string) {
	for line := range strings.SplitSeq(printable.Text(text), "\n") {
		p.write(line)
	}
}

func (p *processes) write(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.output != nil {
		p.output(line)
	} else if len(p.held) < maxHeldLines {
		p.held = append(p.held, line)
	}
}

// setOutput takes nil to have lines held for the next.
func (p *processes) setOutput(output func(string)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output = output
	if output == nil {
		return
	}
	for _, line := range p.held {
		output(line)
	}
	p.held = nil
}

var allDeps = cluster.Query{Resource: api.FileWatches, Labels: api.RoleLabel + "=" + load.RoleDeps}

// followDeps rebuilds after each edit that Tilt has seen since then.
func (p *processes) followDeps(ctx context.Context, a *api.Client, name string, since time.Time) {
	changed := cluster.NewSignal()
	watches := api.Watch[api.FileWatch](ctx, a, allDeps, changed.Notify)
	for changed.Wait(ctx) {
		var written []string
		for _, event := range watches.Get("", load.ObjectName(load.RoleDeps, name)).Item.Status.FileEvents {
			if event.Time.After(since) {
				since = event.Time.Time
				written = append(written, event.SeenFiles...)
			}
		}
		if len(written) == 0 || !p.NoteWrites(written) {
			continue
		}
		p.log("Changed: " + p.describe(written))
		if isManual(ctx, a, name) {
			p.log(heldBack)
		} else {
			p.Rebuild()
		}
	}
}

func (p *processes) describe(paths []string) string {
	slices.Sort(paths)
	paths = slices.Compact(paths)
	var names []string
	for _, path := range paths[:min(len(paths), maxNamedFiles)] {
		names = append(names, strings.TrimPrefix(path, p.spec.Dir+"/"))
	}
	if len(paths) > maxNamedFiles {
		names = append(names, fmt.Sprintf("and %d more", len(paths)-maxNamedFiles))
	}
	return strings.Join(names, ", ")
}

func isManual(ctx context.Context, a *api.Client, name string) bool {
	var shown api.UIResource
	return a.Get(ctx, api.UIResources, "", name, &shown) == nil && shown.Manual()
}

func (p *processes) items() (items []row.Item) {
	for _, status := range p.Statuses() {
		items = append(items, row.Item{Subject: status.Subject, Verdict: status.Verdict, Message: status.Message, Transient: status.Transient, Process: !status.Build})
	}
	return items
}

// showProcesses has their output and their verdicts go to the run, until ctx ends.
func (r *run) showProcesses(ctx context.Context) {
	r.processes.setOutput(func(line string) { r.connection().send(logPrefix + line + "\n") })
	defer r.processes.setOutput(nil)
	changed := cluster.NewSignal()
	r.processes.changes.Listen(ctx, changed.Notify)
	changed.Notify()
	for changed.Wait(ctx) {
		r.republish()
	}
}
