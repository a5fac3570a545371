package row

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// resolution is a kind, or the reason why it cannot be used.
type resolution struct {
	kind    kinds.Kind
	problem *Item
	// absent is set when the cluster has certainly lost, or never had, the kind's objects.
	absent bool
}

// resolveKinds brings each object's kind up to date, and returns an item for each kind that the user listed.
func (r *Row) resolveKinds(ctx context.Context) []Item {
	r.forgetDoubtfulKinds()
	resolved := map[kinds.Name]resolution{}
	for _, o := range r.objects {
		found, known := resolved[o.name]
		if !known {
			found = r.resolve(ctx, o.name)
			resolved[o.name] = found
		}
		o.kindProblem = found.problem
		if found.problem == nil {
			o.setKind(found.kind)
		}
		// Objects go with their CRD, and come back with it.
		if o.applied != nil && (found.absent || found.problem == nil && o.applied.crd != o.kind.CRD) {
			o.applied = nil
		}
	}
	items := make([]Item, len(r.required))
	for i, name := range r.required {
		items[i] = Item{Verdict: readiness.Ready, Message: "served"}
		if problem := r.resolve(ctx, name).problem; problem != nil {
			items[i] = *problem
		}
		items[i].Subject = "kind " + name.String()
	}
	return items
}

// forgetDoubtfulKinds has discovery asked again about a kind whose watch has restarted and does not show an object.
// For a user who may not watch CRDs, that is the only sign that one was replaced.
func (r *Row) forgetDoubtfulKinds() {
	restarted := map[watchKey]bool{}
	for key, running := range r.watches {
		restarts := running.Restarts()
		restarted[key] = restarts != running.restarts
		running.restarts = restarts
	}
	for _, o := range r.objects {
		key := o.watchKey()
		if o.kindProblem != nil || !restarted[key] || o.kind.CRD != "" || manifest.BuiltIn(o.kind.Group) {
			continue
		}
		seen := r.watches[key].Get(o.ref.Name)
		if seen.Err != nil || !seen.Found || seen.Item.gone {
			r.catalog.Forget(o.kind.Group)
		}
	}
}

func (o *object) setKind(kind kinds.Kind) {
	// A CRD's scope is immutable, so this is another CRD, even to a user who cannot read its UID.
	if o.kind.Kind != "" && o.kind.Namespaced != kind.Namespaced {
		o.applied, o.history = nil, history{}
		o.failure, o.failures, o.retryAt = nil, 0, time.Time{}
	}
	o.namespace = cmp.Or(o.namespace, o.ref.Namespace)
	o.kind, o.ref.Group, o.ref.Kind, o.ref.Namespace = kind, kind.Group, kind.Kind, ""
	if kind.Namespaced {
		o.ref.Namespace = o.namespace
	}
}

func (r *Row) resolve(ctx context.Context, name kinds.Name) resolution {
	kind, err := r.catalog.Resolve(ctx, name)
	problem := func(item Item) resolution {
		return resolution{problem: &item, absent: kinds.Absent(err) || kind.Terminating}
	}
	if kind.Terminating {
		return problem(Item{}.with(readiness.Waiting, "its CRD is being deleted, which lasts until an operator has removed the finalizers of all its objects"))
	}
	if crd, definition := r.definer(name); crd != nil {
		switch {
		case !definition.Serves(name):
			return problem(Item{}.with(readiness.Failed, (&kinds.UnservedError{Name: name, Served: definition.Versions}).Error()))
		case crd.applied == nil || kinds.Absent(err):
			return problem(Item{}.with(readiness.Waiting, "waiting for its CRD, "+crd.ref.Name))
		case kind.CRD == crd.applied.uid && kind.Generation < crd.applied.generation:
			return problem(Item{}.briefly("its CRD is being updated"))
		}
	}

	var unserved *kinds.UnservedError
	switch {
	case err == nil:
		return resolution{kind: kind}
	case errors.As(err, new(*kinds.AmbiguousError)):
		return problem(Item{}.with(readiness.Failed, err.Error()))
	case !kinds.Absent(err):
		r.wakeAt(time.Now().Add(time.Second))
		return problem(Item{}.unreadable(err))
	}
	provider, provided := r.provider(ctx, name)
	if errors.As(err, &unserved) && (!provided || provider.Disabled || !provider.Serves(name)) {
		return problem(Item{}.with(readiness.Failed, err.Error()))
	}
	message := "kind " + name.String() + " is not served yet"
	if unserved == nil {
		message += ": " + err.Error()
	}
	switch {
	case provided && provider.Disabled:
		message += fmt.Sprintf("; %q defines it, and is disabled: enable it", provider.Row)
	case provided:
		message += fmt.Sprintf("; %q defines it", provider.Row)
	}
	return problem(Item{}.with(readiness.Waiting, message))
}

// definer returns the row's own CRD for a kind, if it has one.
func (r *Row) definer(name kinds.Name) (*object, kinds.Definition) {
	for crd, definition := range r.definers {
		if !name.AnyGroup && definition.Defines(name) {
			return crd, definition
		}
	}
	return nil, kinds.Definition{}
}

func (r *Row) provider(ctx context.Context, name kinds.Name) (Provider, bool) {
	if r.Others == nil {
		return Provider{}, false
	}
	return r.Others.Provider(ctx, name, r.changed.Notify)
}
