package teardown

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/cluster"
	"github.com/crdlink/crdlink/internal/inventory"
	"github.com/crdlink/crdlink/internal/kinds"
	"github.com/crdlink/crdlink/internal/manifest"
)

// Neighbours is what the rest of a project declares now. It is fresher than any inventory, so an
// object that moves from one row to another is safe before the new row has applied it.
type Neighbours struct {
	// Complete is set when Rows holds every row of the project that stays. The project's other inventories are then leftovers.
	Complete bool
	Rows     []inventory.Inventory
	// Others holds the objects of resources that are not rows, by the resource's name.
	Others map[string][]manifest.Ref
}

// Leaver is a row whose objects are to go.
type Leaver struct {
	inventory.Inventory
	Needs []string
	// Attached objects, as "kind/name", stay even if the row once applied them.
	Attached []string
}

// Rows deletes all that the leavers declare or have on record, along with the groups already in plan, and then their inventories.
func Rows(ctx context.Context, client *cluster.Client, catalog *kinds.Catalog, leavers []Leaver, neighbours Neighbours, plan Plan) error {
	declared := make([]inventory.Inventory, len(leavers))
	for i, leaver := range leavers {
		declared[i] = leaver.Inventory
	}
	stored, leftovers, err := plan.protect(ctx, client, declared, neighbours)
	if err != nil {
		return err
	}
	var spent []inventory.Inventory
	for _, leaver := range leavers {
		var recorded []manifest.Ref
		for _, record := range stored {
			if leaver.Continues(record) {
				own, _, err := leaver.Inherit(record)
				if err != nil {
					return err
				}
				recorded, spent = append(recorded, own...), append(spent, record)
			}
		}
		if recorded, err = leaver.unattached(ctx, catalog, recorded); err != nil {
			return err
		}
		// A row creates its namespace without declaring it.
		created := manifest.Ref{Kind: manifest.NamespaceKind.Kind, Name: leaver.Owner.Namespace}
		plan.Groups = append(plan.Groups, Group{Name: leaver.Owner.Row, Objects: append(slices.Concat(leaver.Objects, recorded), created), Needs: leaver.Needs})
	}
	r := newRun(client, catalog, plan)
	if err := r.run(ctx); err != nil {
		return err
	}
	for _, record := range leftovers {
		if r.ownsNothing(ctx, record) {
			spent = append(spent, record)
		}
	}
	for _, record := range spent {
		// A row that had to stay needs its record for the next attempt.
		if !r.staying.Has(record.Owner.Row) {
			if err := record.Delete(ctx, client); err != nil {
				return err
			}
		}
	}
	return nil
}

// Prune deletes objects that a row has on record but no longer declares.
func Prune(ctx context.Context, client *cluster.Client, catalog *kinds.Catalog, row Leaver, stale []manifest.Ref, neighbours Neighbours, plan Plan) error {
	stale, err := row.unattached(ctx, catalog, stale)
	if err != nil {
		return err
	}
	if _, _, err := plan.protect(ctx, client, []inventory.Inventory{row.Inventory}, neighbours); err != nil {
		return err
	}
	// A cluster-scoped object may be on record under another namespace than it is now declared with.
	plan.Claims.add(claim{reason: "the row still declares it"}, row.Objects)
	plan.Groups = []Group{{Objects: stale}}
	return Run(ctx, client, catalog, plan)
}

func (l Leaver) unattached(ctx context.Context, catalog *kinds.Catalog, refs []manifest.Ref) ([]manifest.Ref, error) {
	for _, text := range l.Attached {
		attached, err := kinds.ParseObject(text)
		if err != nil {
			return nil, err
		}
		kind, err := catalog.Resolve(ctx, attached.Kind)
		if err != nil && !kinds.Absent(err) {
			return nil, err
		}
		refs = slices.DeleteFunc(slices.Clone(refs), func(ref manifest.Ref) bool {
			return ref.GroupKind() == kind.GroupKind() && ref.Name == attached.Name && (!kind.Namespaced || ref.Namespace == l.Owner.Namespace)
		})
	}
	return refs, nil
}

// protect sets the plan's owners to the leaving rows, and adds the claims of everybody else. It returns
// the cluster's inventories and, of those, the leftovers of rows that the project no longer has.
func (p *Plan) protect(ctx context.Context, client *cluster.Client, leaving []inventory.Inventory, neighbours Neighbours) (stored, leftovers []inventory.Inventory, err error) {
	projects, rows, namespaces := sets.New[string](), sets.New[string](), sets.New(client.Namespace)
	p.Owners = sets.New[string]()
	for _, row := range leaving {
		projects.Insert(row.Owner.Project)
		p.Owners.Insert(row.Owner.ID())
		namespaces.Insert(row.Namespaces()...)
	}
	for _, row := range slices.Concat(leaving, neighbours.Rows) {
		rows.Insert(row.Owner.Row)
	}
	err = persist(ctx, func() (err error) {
		stored, err = inventory.List(ctx, client, sets.List(namespaces), nil)
		return err
	})
	for _, record := range stored {
		switch {
		case slices.ContainsFunc(slices.Concat(leaving, p.Alongside), func(row inventory.Inventory) bool { return row.Continues(record) }):
		case neighbours.Complete && projects.Has(record.Owner.Project) && !rows.Has(record.Owner.Row):
			leftovers = append(leftovers, record)
		default:
			p.Claims.AddRow(record)
		}
	}
	for name, objects := range neighbours.Others {
		p.Claims.add(claim{reason: "resource " + name + " still uses it"}, objects)
	}
	for _, row := range neighbours.Rows {
		p.Claims.AddRow(row)
	}
	return stored, leftovers, err
}

// ownsNothing reports whether, for certain, no object still carries an inventory's mark.
func (r *run) ownsNothing(ctx context.Context, record inventory.Inventory) bool {
	targets, err := r.findRefs(ctx, record.Objects)
	return err == nil && !slices.ContainsFunc(targets, func(t target) bool {
		return t.live.Annotations[inventory.OwnerAnnotation] == record.Owner.ID()
	})
}
