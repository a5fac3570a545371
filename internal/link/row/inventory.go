package row

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/adoption"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/inventory"
)

const movedAway = "the row has moved to another namespace, and somebody may still use that one"

// marks returns the annotations that tie an object to the row.
func (r *Row) marks() map[string]string {
	if r.Name == "" {
		return nil
	}
	return map[string]string{inventory.OwnerAnnotation: r.declared.Owner.ID(), adoption.OriginAnnotation: adoption.Created}
}

func (r *Row) createsNamespace() bool {
	return len(r.declared.Objects) > 0 && (r.memory.spec.Namespace != "" || r.declared.Home == r.memory.namespace)
}

// recordInventory creates the row's namespace, enters its objects in the inventory, and returns what is there to prune.
func (r *Row) recordInventory(ctx context.Context) (leftovers, error) {
	if r.createsNamespace() {
		if err := apply.EnsureNamespace(ctx, r.client, r.memory.namespace, r.marks()); err != nil {
			return leftovers{}, err
		}
	}
	if r.Name == "" {
		return leftovers{}, nil
	}
	stored, err := inventory.List(ctx, r.client, r.declared.Namespaces(), &r.declared.Owner)
	if err != nil {
		return leftovers{}, err
	}
	found, err := findLeftovers(r.declared, stored)
	if err != nil {
		return leftovers{}, err
	}
	for _, ref := range found.spared {
		r.Log("not pruning " + ref.String() + ": " + movedAway)
	}

	// What is still to be pruned stays on record until it is gone.
	ahead := r.declared
	ahead.Objects = sets.New(r.declared.Objects...).Insert(found.stale...).UnsortedList()
	if recordedAt(r.declared, stored).HasAll(ahead.Objects...) {
		return found, nil
	}
	err = ahead.Save(ctx, r.client)
	if apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		r.Log("warning: objects that leave the YAML will not be pruned: " + err.Error())
		return leftovers{}, nil
	}
	return found, err
}

// recordedAt returns what is stored in the very place where declared belongs.
func recordedAt(declared inventory.Inventory, stored []inventory.Inventory) sets.Set[manifest.Ref] {
	recorded := sets.New[manifest.Ref]()
	for _, record := range stored {
		if record.Owner == declared.Owner && record.Home == declared.Home {
			recorded.Insert(record.Objects...)
		}
	}
	return recorded
}
