package host

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// Options says how a row's processes are run. Its functions may be called from any goroutine.
type Options struct {
	Client *cluster.Client
	// Kubeconfig is the path of the user's, which holds one context.
	Kubeconfig string
	// Folder takes the group's private folder. Locks is the one in which all of the user's rows claim their ports.
	Folder, Locks string
	// Owner names the row to those that want one of its ports.
	Owner string
	// BuildOnCrash leaves out the first build, unless a process cannot do without.
	BuildOnCrash bool
	// Log gets what crdlink says, and Output what the commands print.
	Log, Output func(line string)
	// Changed is called when Statuses may have a new answer. It must not block.
	Changed func()
	// Rebuilt, if set, is called once all processes are ready after a build that followed an edit.
	Rebuilt func()
}

// Status is the verdict on a process, or on the build.
type Status struct {
	Subject string
	Verdict readiness.Verdict
	Message string
	// Transient marks a wait that is not worth a line in a log.
	Transient bool
	// Starting is set for a wait that is expected to end with no help.
	Starting bool
	// Build is set for that of the build.
	Build bool
}

// demand counts what has been asked of the processes. A status counts only if it answers the latest.
type demand struct{ starts, reads int }

type report struct {
	Status
	answers demand
}

// Group is the processes of one row, and their build. They start once they are built and the row has applied their workloads.
type Group struct {
	spec    Spec
	options Options
	server  server
	runners []*runner
	builder *builder

	mu      sync.Mutex
	applied bool
	// startDue is set while the processes have to start, or start again, as soon as they may.
	startDue bool
	build    buildState
	demand   demand
	reports  map[*runner]report
	// announce is set while Rebuilt has yet to be called.
	announce bool
}

// NewGroup makes a private folder, and does nothing else until Run is called.
func NewGroup(spec Spec, options Options) (*Group, error) {
	server, err := readServer(options.Kubeconfig)
	if err != nil {
		return nil, err
	}
	options.Folder, err = os.MkdirTemp(options.Folder, "host-")
	if err != nil {
		return nil, fmt.Errorf("making a folder for its processes: %w", err)
	}
	g := &Group{spec: spec, options: options, server: server, startDue: true, reports: map[*runner]report{}}
	g.builder = newBuilder(spec, options)
	for _, p := range spec.Processes {
		g.runners = append(g.runners, newRunner(g, p))
	}
	if !options.BuildOnCrash {
		g.Rebuild()
	}
	return g, nil
}

// Run returns once ctx has ended, and every process with it.
func (g *Group) Run(ctx context.Context) {
	defer os.RemoveAll(g.options.Folder)
	for _, warning := range g.spec.Warnings {
		g.options.Log("warning: " + warning)
	}
	var workers sync.WaitGroup
	for _, r := range g.runners {
		workers.Go(func() { r.run(ctx) })
	}
	workers.Go(func() { g.runBuilds(ctx) })
	workers.Wait()
}

// Applied tells that the row has sent its workloads, and all that they need, to the cluster.
func (g *Group) Applied() {
	g.update(func() {
		g.applied = true
		g.demand.reads++
	})
}

// Reapplying has the processes start again after the next call of Applied, since an open watch outlasts the right that it needed.
// Until then they go on, so that their webhooks answer.
func (g *Group) Reapplying() {
	g.update(func() {
		g.applied = false
		g.startDue = true
		g.build.due = g.build.due || g.build.edited
	})
}

// update makes a change, and then whatever has become due.
func (g *Group) update(change func()) {
	g.mu.Lock()
	before := g.demand
	change()
	if g.startDue && g.applied && g.build.succeeded() {
		g.startDue = false
		g.announce = g.announce || g.build.builtEdits && g.demand.starts > 0
		g.build.builtEdits = false
		g.demand.starts++
	}
	if g.demand != before {
		for _, r := range g.runners {
			r.changed.Notify()
		}
	}
	if g.build.due {
		g.builder.wanted.Notify()
	}
	rebuilt := g.announce && g.allReady()
	g.announce = g.announce && !rebuilt
	g.mu.Unlock()
	g.options.Changed()
	if rebuilt && g.options.Rebuilt != nil {
		g.options.Rebuilt()
	}
}

func (g *Group) latestDemand() demand {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.demand
}

// allReady counts the processes that are not awaited too.
func (g *Group) allReady() bool {
	for _, r := range g.runners {
		if latest := g.reports[r]; latest.answers != g.demand || latest.Verdict != readiness.Ready {
			return false
		}
	}
	return !g.startDue && g.build.succeeded()
}

// Statuses returns one for each process, and one for a build that runs or has failed.
func (g *Group) Statuses() []Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	var statuses []Status
	if !g.build.succeeded() {
		statuses = append(statuses, g.build.status())
	}
	for _, r := range g.runners {
		latest, reported := g.reports[r]
		status := latest.Status
		if g.startDue || !reported || latest.answers != g.demand {
			status = Status{Verdict: readiness.Waiting, Message: "not started yet", Transient: true, Starting: g.build.err == nil}
		}
		if r.Unawaited && status.Verdict != readiness.Ready && !status.Transient {
			status = Status{Verdict: readiness.Ready, Message: "not awaited: " + status.Message}
		}
		status.Subject = "process " + r.Name
		statuses = append(statuses, status)
	}
	return statuses
}
