package row

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/teardown"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// pruneTimeout is how long a finalizer may hold a pruned object before the row calls that a failure.
const pruneTimeout = 30 * time.Second

// leftovers is what earlier runs of a row left on record.
type leftovers struct {
	// stale lists the objects that the YAML no longer has. Package plan decides which of them are kept all the same.
	stale []manifest.Ref
	// spared lists those in a namespace that the row has swapped for another.
	spared []manifest.Ref
	// moved holds the records that are stored in other namespaces.
	moved []inventory.Inventory
}

func (l leftovers) none() bool { return len(l.stale)+len(l.moved) == 0 }

// findLeftovers decides what is to be pruned.
func findLeftovers(declared inventory.Inventory, stored []inventory.Inventory) (leftovers, error) {
	var found leftovers
	recorded := sets.New[manifest.Ref]()
	for _, record := range stored {
		if !declared.Continues(record) {
			continue
		}
		own, left, err := declared.Inherit(record)
		if err != nil {
			return found, err
		}
		recorded.Insert(own...)
		found.spared = append(found.spared, left...)
		if record.Home != declared.Home {
			found.moved = append(found.moved, record)
		}
	}
	found.stale = recorded.Delete(declared.Objects...).UnsortedList()
	return found, nil
}

func (r *Row) pruneUntilDone(ctx context.Context, found leftovers) {
	for failures := 0; ; failures++ {
		err := r.prune(ctx, found)
		select {
		case r.pruned <- err:
			r.changed.Notify()
		case <-ctx.Done():
		}
		if err == nil || !cluster.Pause(ctx, cluster.Backoff(failures, 250*time.Millisecond, 5*time.Second)) {
			return
		}
	}
}

func (r *Row) neighbours(ctx context.Context) (plan.Neighbours, error) {
	if r.Others == nil {
		return plan.Neighbours{}, nil
	}
	return r.Others.Neighbours(ctx)
}

func (r *Row) teardownOptions(logPrefix string) teardown.Options {
	return teardown.Options{
		Client: r.client, Catalog: r.catalog, Timeout: pruneTimeout, KubectlFlags: r.KubectlFlags,
		Log: func(line string) { r.Log(logPrefix + line) },
	}
}

func (r *Row) prune(ctx context.Context, found leftovers) error {
	neighbours, err := r.neighbours(ctx)
	if err != nil {
		return err
	}
	options := r.teardownOptions("pruning: ")
	if r.applier.DryRun {
		options.DryRun = true
		options.Log = r.Log
	}
	forget := func(ctx context.Context) error {
		for _, record := range found.moved {
			if err := record.Delete(ctx, r.client); err != nil {
				return err
			}
		}
		return r.declared.Save(ctx, r.client)
	}
	return teardown.Prune(ctx, options, plan.Leaver{Inventory: r.declared, Attached: r.memory.spec.Attach}, found.stale, neighbours, forget)
}
