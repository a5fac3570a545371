package teardown

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// readInventories works out who still wants what, and returns all that is stored.
func (t *teardown) readInventories(ctx context.Context) (stored []inventory.Inventory, err error) {
	namespaces := sets.New(t.Client.Namespace)
	for _, leaver := range t.Leavers {
		namespaces.Insert(leaver.Namespaces()...)
	}
	err = retry(ctx, func() (err error) {
		stored, err = inventory.List(ctx, t.Client, sets.List(namespaces), nil)
		return err
	})
	t.ownership = plan.Divide(t.Leavers, stored, t.Neighbours, goneProjects(stored))
	for namespace, requests := range t.Keep {
		t.ownership.Keep(requests, namespace)
	}
	// A cluster-scoped object may be on record under another namespace than it is now declared with.
	t.ownership.Claim(t.declared, plan.Shared, "the row still declares it")
	return stored, err
}

// goneProjects returns those that are named by a path which does not exist.
func goneProjects(stored []inventory.Inventory) sets.Set[string] {
	gone := sets.New[string]()
	for _, record := range stored {
		project := record.Owner.Project
		if _, err := os.Stat(project); filepath.IsAbs(project) && errors.Is(err, fs.ErrNotExist) {
			gone.Insert(project)
		}
	}
	return gone
}

// updateInventories leaves on record only what a later teardown has to find.
func (t *teardown) updateInventories(ctx context.Context, p *pass, decided plan.Plan) error {
	var deleted []manifest.Ref
	for _, object := range p.deleted {
		deleted = append(deleted, object.Ref)
	}
	var errs []error
	for _, record := range t.ownership.Former {
		errs = append(errs, record.Shrink(ctx, t.Client, plan.Without(record.Objects, deleted)))
	}
	for _, record := range t.ownership.Leftovers {
		if p.ownsNothing(ctx, record) {
			errs = append(errs, record.Delete(ctx, t.Client))
		}
	}
	t.waiting = nil
	for _, record := range t.records {
		done := plan.Without(record.Objects, decided.Waiting(record.Owner.Row))
		left := sets.New(record.Objects...).Delete(done...).UnsortedList()
		errs = append(errs, record.Shrink(ctx, t.Client, left))
		if len(left) > 0 {
			t.waiting = append(t.waiting, record)
		}
	}
	return errors.Join(errs...)
}

// ownsNothing reports whether, for certain, no object still carries an inventory's mark.
func (p *pass) ownsNothing(ctx context.Context, record inventory.Inventory) bool {
	objects, err := p.findRefs(ctx, record.Objects)
	return err == nil && !slices.ContainsFunc(objects, func(object plan.Object) bool {
		return object.Meta.Annotations[inventory.OwnerAnnotation] == record.Owner.ID()
	})
}
