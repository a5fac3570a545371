package row

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/teardown"
)

const (
	notApplied      = "not applied yet"
	parallelApplies = 8
	// A refusal is believed at its second occurrence: a new role or schema takes a moment to come into force.
	confirmAfter = 250 * time.Millisecond
)

// mayApply holds the whole row back for a kind that the user listed, and for one that can never come.
// A kind that is merely late holds back only its own objects: its operator may be in this very row.
func (r *Row) mayApply(required []Item) bool {
	for i, item := range required {
		if crd, _ := r.definer(r.required[i]); crd == nil && item.Verdict != readiness.Ready {
			return false
		}
	}
	return !r.Observe && !slices.ContainsFunc(r.objects, func(o *object) bool {
		return o.kindProblem != nil && o.kindProblem.Verdict == readiness.Failed
	})
}

func (o *object) unapplied() bool { return o.request != nil && o.applied == nil }

func (o *object) due() bool {
	return o.unapplied() && o.kindProblem == nil && !time.Now().Before(o.retryAt)
}

func (r *Row) applyDue(ctx context.Context) {
	for wave := apply.Guards; wave <= apply.Interceptors; wave++ {
		if wave == apply.Roles && !r.ledger.open(ctx) || r.blocked(wave) {
			return
		}
		var group errgroup.Group
		group.SetLimit(parallelApplies)
		for _, o := range r.objects {
			if o.wave == wave && o.due() {
				group.Go(func() error { r.send(ctx, o); return nil })
			}
		}
		_ = group.Wait()
	}
}

// blocked reports whether something that a wave relies on has not been applied.
func (r *Row) blocked(wave apply.Wave) bool {
	reliesOn := min(wave-1, apply.Definitions)
	if wave == apply.Interceptors {
		reliesOn = apply.Workloads
	}
	return slices.ContainsFunc(r.objects, func(o *object) bool { return o.wave <= reliesOn && o.unapplied() })
}

func (r *Row) send(ctx context.Context, o *object) {
	live, failure := r.applyObject(ctx, o)
	if failure == nil {
		o.applied = &application{r.sight(o.kind, live), o.kind.CRD}
		o.failure, o.failures = nil, 0
		o.history.observe(o.applied.sighting, time.Now())
		if o.ref.GroupKind() == manifest.CRDKind {
			r.changed.Notify() // its objects may follow, even if this apply changed nothing
		}
		return
	}
	if o.failure == nil || o.failure.Retryable != failure.Retryable {
		o.failures = 0
	}
	// What a person has to fix is tried again too, slowly, so that the row recovers by itself.
	delay := cluster.Backoff(o.failures, confirmAfter, 15*time.Second)
	if failure.Retryable {
		delay = cluster.Backoff(o.failures, 10*time.Millisecond, time.Second)
	}
	o.failure, o.failures, o.retryAt = failure, o.failures+1, time.Now().Add(delay)
	switch {
	case failure.KindMissing:
		r.catalog.Forget(o.ref.Group)
	case failure.NamespaceMissing && o.ref.Namespace == r.namespace:
		r.ledger.lost.Store(true)
	case failure.Immutable && o.replaceable:
		r.replace(ctx, o)
	}
}

func (r *Row) replace(ctx context.Context, o *object) {
	o.replaceable = false
	r.Log(o.ref.String() + " cannot be changed in place, so it is created again")
	options := teardown.Options{Client: r.client, Catalog: r.catalog, Timeout: time.Minute, KubectlFlags: r.KubectlFlags, Log: r.Log}
	if err := teardown.Remove(ctx, options, r.ledger.declared.Owner.ID(), o.ref); err != nil {
		r.Log(err.Error())
	}
}

// whyUnapplied describes an object whose kind is served, but that has not been applied.
func (r *Row) whyUnapplied(o *object, item Item) Item {
	if o.failure == nil {
		return item.with(readiness.Waiting, notApplied)
	}
	// An object that was due when the pass began is being held back, and whatever holds it will wake the row.
	if o.retryAt.After(r.passBegan) {
		r.wakeAt(o.retryAt)
	}
	switch {
	case o.failures == 1:
		return item.briefly(o.failure.Message)
	case o.failure.Retryable:
		return item.with(readiness.Waiting, "cannot apply yet, retrying: "+o.failure.Message)
	case o.failure.Immutable:
		return item.with(readiness.Failed, o.origin.String()+": "+o.failure.Message+"; undo the edit, or delete the object so that it can be created again")
	}
	return item.with(readiness.Failed, o.origin.String()+": "+o.failure.Message)
}
