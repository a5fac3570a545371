// Package row joins kinds, apply, pods and readiness into one level-triggered loop.
package row

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// Options says how a row is run.
type Options struct {
	// Observe judges the objects without applying them.
	Observe bool
	// Name and Project identify the row. Without a name there is no inventory, and nothing is pruned.
	Name, Project string
	// NamespaceGiven is set if the client's namespace was chosen for this run, and is not the context's default.
	NamespaceGiven bool
	// Others is nil for a row that stands alone.
	Others Others
	// Resume lists what an earlier process of this row has applied.
	Resume Progress
	// Replaceable objects, named as they are written, are deleted and created again if they refuse a change.
	Replaceable sets.Set[manifest.Ref]
	// KubectlFlags end each command that is shown to the user, so that it reaches this cluster.
	KubectlFlags []string
	// Log receives what the row does besides changing state. It may be called from any goroutine.
	Log func(line string)
}

// Others is what a row can learn about the rest of its project.
type Others interface {
	// Provider returns the row whose YAML defines a kind. changed is called whenever the answer may have changed.
	Provider(ctx context.Context, kind kinds.Name, changed func()) (Provider, bool)
	Neighbours(ctx context.Context) (plan.Neighbours, error)
}

// Provider is a row that defines a kind.
type Provider struct {
	Row string
	kinds.Definition
	Disabled bool
}

// Row is one set of objects, with the pods that belong to them.
type Row struct {
	Options
	client *cluster.Client
	// spec is without its objects, which are kept in smaller form.
	spec Spec
	// namespace is for objects that name none.
	namespace string
	judge     *readiness.Judge
	objects   []*object
	required  []kinds.Name
	// definers maps each CRD among the objects to what it defines.
	definers map[*object]kinds.Definition
	ledger   *ledger

	changed   cluster.Signal
	catalog   *kinds.Catalog
	linker    *pods.Linker
	watches   map[watchKey]*watch
	passBegan time.Time
	// alarm is the earliest time at which the state changes without any event.
	alarm time.Time
	green bool
	hint  selectorHint
}

// object is one of a row's objects, and all that the row knows of it.
type object struct {
	// ref has a namespace unless the kind is known to be cluster-scoped.
	ref    manifest.Ref
	name   kinds.Name
	origin manifest.Origin
	wave   apply.Wave
	// request is nil for an object that is only judged.
	request     *apply.Request
	replaceable bool

	kind kinds.Kind
	// namespace is the one that ref has whenever the kind is namespaced.
	namespace string
	// kindProblem is set while the kind cannot be used.
	kindProblem *Item

	applied  *application
	failure  *apply.Failure
	failures int
	retryAt  time.Time

	history history
}

// application is the result of a successful apply.
type application struct {
	sighting
	crd types.UID
}

// New checks a spec and returns its row. It does not contact the cluster.
func New(client *cluster.Client, spec Spec, options Options) (*Row, error) {
	parsed, err := spec.parse()
	if err != nil {
		return nil, err
	}
	r := &Row{
		Options: options, client: client, spec: spec, namespace: cmp.Or(spec.Namespace, client.Namespace),
		judge: parsed.judge, required: parsed.kinds, definers: map[*object]kinds.Definition{},
		changed: cluster.NewSignal(), watches: map[watchKey]*watch{},
	}
	r.spec.Objects = nil
	if !options.Observe {
		r.ledger = newLedger(r, spec.Refs())
	}
	ownGroups := sets.New[string]()
	for _, definition := range spec.Definitions() {
		ownGroups.Insert(definition.Group)
	}
	for _, obj := range parsed.objects {
		if err := r.add(obj, ownGroups); err != nil {
			return nil, fmt.Errorf("%s: %w", obj.Origin, err)
		}
	}
	for _, attached := range parsed.attachments {
		ref := manifest.Ref{Group: attached.Kind.Group, Kind: attached.Kind.Kind, Namespace: r.namespace, Name: attached.Name}
		r.objects = append(r.objects, &object{ref: ref, name: attached.Kind})
	}
	return r, nil
}

func (r *Row) add(obj manifest.Object, ownGroups sets.Set[string]) error {
	o := &object{ref: manifest.RefOf(obj.Unstructured), name: kinds.Of(obj.GroupVersionKind()), origin: obj.Origin}
	o.replaceable = r.Name != "" && r.Replaceable.Has(o.ref)
	o.ref.Namespace = cmp.Or(o.ref.Namespace, r.namespace)
	r.objects = append(r.objects, o)
	if r.Observe {
		return nil
	}
	request, err := apply.Prepare(obj.Unstructured, r.ledger.marks())
	o.request, o.wave = &request, apply.WaveOf(obj.Unstructured, ownGroups)
	if o.ref.GroupKind() == manifest.CRDKind {
		r.definers[o] = kinds.DefinitionOf(obj.Unstructured)
	}
	if done, applied := r.Resume[len(r.objects)-1]; applied {
		o.applied = &application{crd: done.CRD}
		if done.Finished != nil {
			o.history.last = sighting{Result: *done.Finished, expendable: true}
		}
	}
	return err
}

// Run calls report after every pass, until ctx ends. A row runs once.
func (r *Row) Run(ctx context.Context, report func(State)) {
	report, stop := r.requireContact(ctx, report)
	defer stop()
	r.catalog = kinds.NewCatalog(ctx, r.client, r.changed.Notify)
	r.linker = pods.NewLinker(ctx, r.client, r.catalog, r.spec.Selectors, r.changed.Notify)
	alarm := time.AfterFunc(time.Hour, r.changed.Notify)
	defer alarm.Stop()
	for {
		alarm.Stop()
		r.passBegan, r.alarm = time.Now(), time.Time{}
		r.pass(ctx, func(state State) {
			if r.green = state.Verdict() == readiness.Ready; ctx.Err() == nil {
				report(state)
			}
		})
		if !r.alarm.IsZero() {
			alarm.Reset(time.Until(r.alarm))
		}
		if !r.changed.Wait(ctx) {
			return
		}
	}
}

func (r *Row) pass(ctx context.Context, report func(State)) {
	required := r.resolveKinds(ctx)
	if r.mayApply(required) {
		// A request can take long, and the row must not stay green meanwhile.
		if r.green && slices.ContainsFunc(r.objects, (*object).due) {
			report(r.state(ctx, required))
		}
		r.applyDue(ctx)
	}
	state := r.state(ctx, required)
	if !r.green && state.Verdict() == readiness.Ready {
		err := r.linker.CatchUp(ctx)
		if state = r.state(ctx, required); err != nil {
			state.Items = append(state.Items, Item{Subject: "newest pods"}.unreadable(err))
			r.wakeAt(time.Now().Add(time.Second))
		}
	}
	report(state)
}

func (r *Row) state(ctx context.Context, required []Item) State {
	r.updateWatches(ctx)
	state := State{Items: slices.Clone(required), Progress: Progress{}, Applied: true}
	now := time.Now()
	for i, o := range r.objects {
		state.Items = append(state.Items, r.judgeObject(o, now))
		if o.applied != nil && !o.applied.deleting {
			done := Done{CRD: o.applied.crd}
			if last := o.history.last; last.expendable {
				done.Finished = &last.Result
			}
			state.Progress[i] = done
		} else if o.request != nil {
			state.Applied = false
		}
	}
	if r.spec.Ready+r.spec.Failed != "" && !slices.ContainsFunc(r.objects, func(o *object) bool { return o.kindProblem != nil || !manifest.BuiltIn(o.ref.Group) }) {
		state.Items = append(state.Items, Item{Subject: "expressions"}.with(readiness.Failed, errNothingToJudge.Error()))
	}
	if r.ledger != nil {
		if item, pending := r.ledger.pending(ctx, state.Applied); pending {
			state.Items, state.Applied = append(state.Items, item), false
		}
	}
	state.Applied = state.Applied && State{Items: required}.Verdict() == readiness.Ready
	r.linkPods(ctx, &state)
	return state
}

func (r *Row) wakeAt(when time.Time) {
	if r.alarm.IsZero() || when.Before(r.alarm) {
		r.alarm = when
	}
}
