// Package row joins kinds, apply, pods and readiness into one level-triggered loop.
// Each pass observes the cluster, decides without any request, and then acts.
package row

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/events"
	"github.com/crdlink/crdlink/internal/link/hooks"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/linkkind"
	"github.com/crdlink/crdlink/internal/link/owned"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// Options says how a row is run.
type Options struct {
	// Observe judges the objects without applying them.
	Observe bool
	// Thorough has the row look for causes before it counts as settled, and leave events to the caller. It is for a single answer.
	Thorough bool
	// Context is the name of the cluster's, if it is known.
	Context string
	// RunsOnHost, if set, tells whether the project runs the operator of an API group on this machine.
	RunsOnHost func(group string) bool
	// LinkKinds is what the project declares of whole kinds.
	LinkKinds linkkind.Set
	// Name and Project identify the row. Without a name there is no inventory, and nothing is pruned.
	Name, Project string
	// NamespaceGiven is set if the client's namespace was chosen for this run, and is not the context's default.
	NamespaceGiven bool
	// Shared is nil for a row that is alone in its process.
	Shared *Shared
	// Others is nil for a row that stands alone.
	Others Others
	// Resume lists what an earlier process of this row has applied.
	Resume Progress
	// Refresh is set if the user has asked for an unchanged row to be applied again.
	Refresh bool
	// Recreate has the row's custom resources deleted, and then applied again.
	Recreate bool
	// WorkloadsSent, if set, is called after each attempt to apply workloads. Their roles, ConfigMaps and Secrets have had theirs.
	WorkloadsSent func()
	// KubectlFlags end each command that is shown to the user, so that it reaches this cluster.
	KubectlFlags []string
	// Log receives what the row does besides changing state. It may be called from any goroutine.
	Log func(line string)
}

// Others is what a row can learn about the rest of its project.
type Others interface {
	// Provider returns the row whose YAML defines a kind. changed, unless nil, is called whenever the answer may have changed.
	Provider(ctx context.Context, kind kinds.Name, changed func()) (Provider, bool)
	// IsComingUp reports whether a row is on its way to being ready, with no need of a person or of this row.
	IsComingUp(ctx context.Context, row string) bool
	Neighbours(ctx context.Context) (plan.Neighbours, error)
}

// Provider is a row that defines a kind.
type Provider struct {
	Row string
	kinds.Definition
	Disabled bool
	// Webhooks are the configurations that it declares for the kind.
	Webhooks []manifest.Ref
}

// Row is one set of objects, with the pods that belong to them.
type Row struct {
	Options
	client  *cluster.Client
	applier *apply.Applier
	// install is nil for a row without hooks.
	install *hooks.Install
	// declared is the inventory that the YAML asks for.
	declared inventory.Inventory
	kept     []plan.KeepRequest
	memory   *memory

	changed  cluster.Signal
	catalog  *kinds.Catalog
	watches  watches
	linker   *pods.Linker
	owned    *owned.Follower
	warnings warnings
	// pruned delivers the result of each attempt to prune.
	pruned   chan error
	hookNews atomic.Pointer[hookStatus]
	// background has to end before Run does, so that no hook outlasts its row.
	background sync.WaitGroup
}

// New checks a spec and returns its row. It does not contact the cluster.
func New(client *cluster.Client, spec Spec, options Options) (*Row, error) {
	parsed, err := spec.parse()
	if err != nil {
		return nil, err
	}
	namespace := cmp.Or(spec.Namespace, client.Namespace)
	r := &Row{Options: options, client: client, changed: cluster.NewSignal(), pruned: make(chan error, 1)}
	r.applier = &apply.Applier{Client: client, Advise: spec.names().Override, Log: r.Log}
	r.declared = inventory.Declare(inventory.Owner{Project: r.Project, Row: r.Name, Namespace: namespace}, spec.Refs())
	r.declared.NamespaceGiven = spec.Namespace != "" || r.NamespaceGiven
	wanted, err := newDesired(spec, parsed, namespace, options, r.marks())
	if err != nil {
		return nil, err
	}
	r.memory = newMemory(wanted, r.declared, options.Resume)
	r.kept = plan.KeepRequests(spec.Objects)
	if len(parsed.chart.Hooks) > 0 && !options.Observe {
		r.install = hooks.NewInstall(parsed.chart, namespace, options.Refresh)
		r.memory.hooks.stage = beforePre
	}
	return r, nil
}

// Run calls report after every pass, until ctx ends. A row runs once.
func (r *Row) Run(ctx context.Context, report func(State)) {
	report, stop := r.requireContact(ctx, report)
	defer stop()
	if r.Shared == nil {
		r.Shared = NewShared(ctx, r.client)
	}
	r.catalog = r.Shared.Catalog.Fork(ctx, r.changed.Notify)
	r.linker = r.Shared.pods.NewLinker(r.changed.Notify)
	r.owned = r.Shared.owned.NewFollower(r.changed.Notify)
	r.warnings.follower = r.Shared.events.NewFollower(r.changed.Notify)
	defer r.warnings.follower.Follow(events.Subjects{})
	defer r.watch(&watchList{})
	defer r.background.Wait()
	if r.Recreate {
		report(StateOf(Item{Subject: "custom resources"}.briefly("being deleted, to be created again")))
		r.deleteCustomResources(ctx)
	}
	alarm := time.AfterFunc(time.Hour, r.changed.Notify)
	defer alarm.Stop()
	for {
		alarm.Stop()
		seen := r.observe(ctx)
		r.memory.remember(seen)
		decided := decide(r.memory, seen)
		// The state goes out first, since a request can take long, and the row must not stay green meanwhile.
		if ctx.Err() == nil {
			report(decided.state)
		}
		r.act(ctx, decided)
		r.tellWarnings(ctx, seen)
		if !decided.wakeAt.IsZero() {
			alarm.Reset(time.Until(decided.wakeAt))
		}
		if !r.changed.Wait(ctx) {
			return
		}
	}
}

// Start runs the row in the background. Once stop has returned, report is not called again.
func (r *Row) Start(ctx context.Context, report func(State)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.Run(ctx, report)
	}()
	return func() { cancel(); <-done }
}
