package row

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/teardown"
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
	}
	if d.recordInventory {
		found, err := r.recordInventory(ctx)
		m.inventory.afterRecording(found, err, time.Now())
	}
	if d.prune {
		m.inventory.pruning = pruningStarted
		go r.pruneUntilDone(ctx, m.inventory.leftovers)
	}
	if d.watch != nil {
		r.watch(d.watch)
	}
	m.pods.caughtUp = d.catchUp
	if d.catchUp {
		m.pods.catchUpErr = r.linker.CatchUp(ctx)
	}
	if !d.selectorsAwaited {
		m.pods.searched, m.pods.elsewhere = false, nil
	} else if d.searchElsewhere {
		m.pods.searched = true
		m.pods.elsewhere = r.linker.Elsewhere(ctx)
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
		return o.failure != nil && o.failure.NamespaceMissing && o.ref.Namespace == m.namespace
	}) {
		m.inventory.afterLoss(time.Now())
	}
}

func (r *Row) applyAndRecord(ctx context.Context, o *object) {
	live, failure := r.applyObject(ctx, o)
	if failure == nil {
		o.afterApply(observationOf(r.judge, o.kind, live), time.Now())
		return
	}
	o.afterFailure(failure, time.Now())
	r.mend(ctx, o, failure)
}

// mend removes the cause of a failure, where the row can.
func (r *Row) mend(ctx context.Context, o *object, failure *apply.Failure) {
	if failure.KindMissing {
		r.catalog.Forget(o.ref.Group)
	}
	if !failure.Immutable || !o.replaceable {
		return
	}
	o.replaceable = false
	r.Log(o.ref.String() + " cannot be changed in place, so it is created again")
	options := teardown.Options{Client: r.client, Catalog: r.catalog, Timeout: time.Minute, KubectlFlags: r.KubectlFlags, Log: r.Log}
	if err := teardown.Remove(ctx, options, r.declared.Owner.ID(), o.ref); err != nil {
		r.Log(err.Error())
	}
}
