package row

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

const parallelRequests = 8

// act carries out a decision, and puts the results in the row's memory for the next pass.
func (r *Row) act(ctx context.Context, d decision) {
	m := r.memory
	m.green = d.state.Verdict() == readiness.Ready
	for _, group := range d.forget {
		r.catalog.Forget(group)
	}
	for _, wave := range d.apply {
		r.applyWave(ctx, wave)
		if r.WorkloadsSent != nil && m.objects[wave[0]].wave == apply.Workloads {
			r.WorkloadsSent()
		}
	}
	if d.recordInventory {
		found, err := r.recordInventory(ctx)
		m.inventory.afterRecording(found, err, time.Now())
	}
	if d.runHooks != noHooksLeft {
		m.rememberHooks(hookStatus{stage: d.runHooks, item: hooksStarting})
		r.background.Go(func() { r.runHooks(ctx, d.runHooks) })
	}
	for _, pod := range d.deletePods {
		r.deleteOutdated(ctx, pod)
	}
	if d.prune {
		m.inventory.pruning = pruningStarted
		go r.pruneUntilDone(ctx, m.inventory.leftovers)
	}
	if d.watch != nil {
		r.watch(d.watch)
	}
	m.pods.aloneSince = d.aloneSince
	m.pods.caughtUp = d.catchUp
	if d.catchUp {
		var both errgroup.Group
		both.Go(func() error { return r.linker.CatchUp(ctx) })
		both.Go(func() error { return r.owned.CatchUp(ctx) })
		m.pods.catchUpErr = both.Wait()
	}
	if !d.selectorsAwaited {
		m.pods.searched, m.pods.elsewhere = false, nil
	} else if d.searchElsewhere {
		m.pods.searched = true
		m.pods.elsewhere = r.linker.Elsewhere(ctx, m.spec.Selectors)
	}
	if len(d.apply) > 0 || d.recordInventory || d.watch != nil || d.catchUp || d.searchElsewhere {
		r.changed.Notify()
	}
}

func (r *Row) applyWave(ctx context.Context, positions []int) {
	m := r.memory
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, i := range positions {
		group.Go(func() error {
			r.applyAndRecord(ctx, &m.objects[i])
			return nil
		})
	}
	_ = group.Wait()
	m.changed.Insert(positions...)
	if slices.ContainsFunc(positions, func(i int) bool {
		o := &m.objects[i]
		return o.attempts.Failure != nil && o.attempts.Failure.NamespaceMissing && o.ref.Namespace == m.namespace
	}) {
		m.inventory.afterLoss(time.Now())
	}
}

func (r *Row) applyAndRecord(ctx context.Context, o *object) {
	request := o.request
	if o.guardIsDue() {
		request = o.guard
	}
	target := apply.Target{Resource: o.kind.Resource, Ref: o.ref}
	target.BeforeCreate = func(ctx context.Context) *apply.Failure { return r.awaitWebhooks(ctx, o) }
	result, failure := r.applier.Apply(ctx, *request, target)
	switch {
	case failure == nil && o.guardIsDue():
		o.guarded = true
		o.attempts = apply.Attempts{}
		return
	case failure == nil:
		o.afterApply(observationOf(o.judge, o.kind, result.Live), result.Trimmed, time.Now())
		return
	case failure.KindMissing:
		r.catalog.Forget(o.ref.Group)
	}
	change := ""
	if o.attempts.MayBeUnsettled(failure) {
		change = r.recentChange(ctx, o, failure)
	}
	o.attempts.Record(failure, change, time.Now())
}
