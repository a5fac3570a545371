package row

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/adoption"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/teardown"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// pruneTimeout is how long a finalizer may hold a pruned object before the row calls that a failure.
const pruneTimeout = 30 * time.Second

// ledger readies a row's namespace and inventory before it applies, and prunes after.
type ledger struct {
	row      *Row
	declared inventory.Inventory

	opened   bool
	failure  error
	failures int
	retryAt  time.Time
	// lost is set when the row's namespace has vanished, and its inventory with it.
	lost atomic.Bool

	// stale lists the objects on record that the YAML no longer has, and moved the records kept in other namespaces.
	stale []manifest.Ref
	moved []inventory.Inventory
	// pruning is nil until pruning starts, and holds a ready item once it has ended.
	pruning atomic.Pointer[Item]
}

func newLedger(r *Row, written []manifest.Ref) *ledger {
	declared := inventory.Declare(inventory.Owner{Project: r.Project, Row: r.Name, Namespace: r.namespace}, written)
	declared.NamespaceGiven = r.spec.Namespace != "" || r.NamespaceGiven
	return &ledger{row: r, declared: declared}
}

// marks returns the annotations that tie an object to the row.
func (l *ledger) marks() map[string]string {
	if l.row.Name == "" {
		return nil
	}
	return map[string]string{inventory.OwnerAnnotation: l.declared.Owner.ID(), adoption.OriginAnnotation: adoption.Created}
}

// open reports whether objects may be applied.
func (l *ledger) open(ctx context.Context) bool {
	if l.lost.Swap(false) && l.opened {
		l.opened, l.retryAt = false, time.Now().Add(time.Second)
	}
	if !l.opened && !time.Now().Before(l.retryAt) {
		l.failure = l.record(ctx)
		if l.opened = l.failure == nil; !l.opened {
			l.retryAt = time.Now().Add(cluster.Backoff(l.failures, 50*time.Millisecond, 2*time.Second))
			l.failures++
		}
	}
	if !l.opened {
		l.row.wakeAt(l.retryAt)
	}
	// A terminating namespace may be waiting for an operator that this row has yet to apply elsewhere.
	return l.opened || apierrors.HasStatusCause(l.failure, corev1.NamespaceTerminatingCause)
}

func (l *ledger) record(ctx context.Context) error {
	r := l.row
	if len(l.declared.Objects) > 0 && (r.spec.Namespace != "" || l.declared.Home == r.namespace) {
		if err := apply.EnsureNamespace(ctx, r.client, r.namespace, l.marks()); err != nil {
			return err
		}
	}
	if r.Name == "" {
		return nil
	}
	stored, err := inventory.List(ctx, r.client, l.declared.Namespaces(), &l.declared.Owner)
	if err != nil {
		return err
	}
	declared, recorded, here := sets.New(l.declared.Objects...), sets.New[manifest.Ref](), sets.New[manifest.Ref]()
	l.moved = nil
	for _, record := range slices.DeleteFunc(stored, func(record inventory.Inventory) bool { return !l.declared.Continues(record) }) {
		own, left, err := l.declared.Inherit(record)
		if err != nil {
			return err
		}
		for _, ref := range left {
			r.Log("not pruning " + ref.String() + ": the row has moved to another namespace, and somebody may still use that one")
		}
		if recorded.Insert(own...); record.Home == l.declared.Home {
			here.Insert(record.Objects...)
		} else {
			l.moved = append(l.moved, record)
		}
	}
	l.stale = recorded.Difference(declared).UnsortedList()

	ahead := l.declared
	ahead.Objects = recorded.Union(declared).UnsortedList()
	if here.HasAll(ahead.Objects...) {
		return nil
	}
	err = ahead.Save(ctx, r.client)
	if apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		r.Log("warning: objects that leave the YAML will not be pruned: " + err.Error())
		l.stale, l.moved = nil, nil
		return nil
	}
	return err
}

// pending returns what the ledger still has to do. Pruning starts only once all is applied,
// so that a broken edit never leaves the user with neither the old object nor the new.
func (l *ledger) pending(ctx context.Context, applied bool) (Item, bool) {
	item := Item{Subject: "inventory"}
	switch {
	case !l.opened && l.failure == nil:
		return item.with(readiness.Waiting, "not written yet"), applied && len(l.declared.Objects) > 0
	case !l.opened && (errors.As(l.failure, new(*inventory.FormatError)) || !apply.Classify(l.failure).Retryable):
		return item.with(readiness.Failed, l.failure.Error()), true
	case !l.opened && errors.As(l.failure, new(*url.Error)):
		return Item{Subject: "cluster"}.unreadable(l.failure), true
	case !l.opened && apierrors.IsNotFound(l.failure):
		return Item{Subject: "namespace " + l.declared.Home}.with(readiness.Waiting, "does not exist; declare it, or make it the row's own namespace, which is created"), true
	case !l.opened:
		item = item.with(readiness.Waiting, l.failure.Error())
		item.Transient = l.failures == 1
		return item, true
	case !applied || len(l.stale)+len(l.moved) == 0:
		return item, false
	}
	if l.pruning.CompareAndSwap(nil, new(Item{Subject: "pruning"}.briefly("deleting what left the YAML"))) {
		go l.pruneUntilDone(ctx, l.stale, l.moved)
	}
	item = *l.pruning.Load()
	return item, item.Verdict != readiness.Ready
}

func (l *ledger) pruneUntilDone(ctx context.Context, stale []manifest.Ref, moved []inventory.Inventory) {
	for failures := 0; ; failures++ {
		item := Item{Subject: "pruning", Verdict: readiness.Ready}
		err := l.prune(ctx, stale, moved)
		if err != nil {
			failure := apply.Classify(err)
			item = item.with(readiness.Waiting, failure.Message)
			if errors.Is(err, teardown.ErrStuck) {
				item = item.with(readiness.Failed, err.Error()) // its commands need their own lines
			} else if !failure.Retryable || errors.As(err, new(*inventory.FormatError)) {
				item.Verdict = readiness.Failed
			}
		}
		l.pruning.Store(&item)
		l.row.changed.Notify()
		if err == nil || !cluster.Pause(ctx, cluster.Backoff(failures, 250*time.Millisecond, 5*time.Second)) {
			return
		}
	}
}

func (l *ledger) prune(ctx context.Context, stale []manifest.Ref, moved []inventory.Inventory) error {
	r := l.row
	var neighbours plan.Neighbours
	if r.Others != nil {
		var err error
		if neighbours, err = r.Others.Neighbours(ctx); err != nil {
			return err
		}
	}
	options := teardown.Options{
		Client: r.client, Catalog: r.catalog, Timeout: pruneTimeout, KubectlFlags: r.KubectlFlags,
		Log: func(line string) { r.Log("pruning: " + line) },
	}
	return teardown.Prune(ctx, options, plan.Leaver{Inventory: l.declared, Attached: r.spec.Attach}, stale, neighbours, func(ctx context.Context) error {
		for _, record := range moved {
			if err := record.Delete(ctx, r.client); err != nil {
				return err
			}
		}
		return l.declared.Save(ctx, r.client)
	})
}
