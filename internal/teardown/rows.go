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
}

// Rows deletes all that the leavers declare or have on record, along with the groups already in plan, and then their inventories.
func Rows(ctx context.Context, client *cluster.Client, catalog *kinds.Catalog, leavers []Leaver, neighbours Neighbours, plan Plan) error {
	declared := make([]inventory.Inventory, len(leavers))
	namespaces := sets.New(client.Namespace)
	for i, leaver := range leavers {
		declared[i] = leaver.Inventory
		namespaces.Insert(leaver.Namespaces()...)
	}
	var stored []inventory.Inventory
	err := persist(ctx, func() (err error) {
		stored, err = inventory.List(ctx, client, sets.List(namespaces), nil)
		return err
	})
	if err != nil {
		return err
	}
	leftovers := plan.Protect(declared, stored, neighbours)

	var spent []inventory.Inventory
	for _, leaver := range leavers {
		group := Group{Name: leaver.Owner.Row, Objects: slices.Clone(leaver.Objects), Needs: leaver.Needs}
		// A row creates its namespace without declaring it.
		group.Objects = append(group.Objects, manifest.Ref{Kind: manifest.NamespaceKind.Kind, Name: leaver.Namespace})
		for _, record := range stored {
			if leaver.Continues(record) {
				group.Objects, spent = append(group.Objects, record.Objects...), append(spent, record)
			}
		}
		plan.Groups = append(plan.Groups, group)
	}
	if err := Run(ctx, client, catalog, plan); err != nil {
		return err
	}
	r := &run{Plan: plan, client: client, catalog: catalog}
	for _, record := range leftovers {
		if r.ownsNothing(ctx, record) {
			spent = append(spent, record)
		}
	}
	for _, record := range spent {
		if err := record.Delete(ctx, client); err != nil {
			return err
		}
	}
	return nil
}

// Protect sets the plan's owners to the leaving rows, and its claims to those of everybody else.
// It returns the stored inventories of rows that the project no longer has.
func (p *Plan) Protect(leaving, stored []inventory.Inventory, neighbours Neighbours) (leftovers []inventory.Inventory) {
	projects := sets.New[string]()
	p.Owners = sets.New[string]()
	for _, row := range leaving {
		projects.Insert(row.Owner.Project)
		p.Owners.Insert(row.Owner.ID())
	}
	for _, record := range stored {
		continued := func(row inventory.Inventory) bool { return row.Continues(record) }
		switch {
		case slices.ContainsFunc(leaving, continued):
		case neighbours.Complete && slices.ContainsFunc(neighbours.Rows, continued):
			// Its declaration speaks for it.
		case neighbours.Complete && projects.Has(record.Owner.Project) && !p.Owners.Has(record.Owner.ID()) &&
			!slices.ContainsFunc(neighbours.Rows, func(row inventory.Inventory) bool { return row.Owner == record.Owner }):
			leftovers = append(leftovers, record)
		default:
			p.Claims.AddInventory(record)
		}
	}
	for name, objects := range neighbours.Others {
		p.Claims.Add(inventory.Claim{Holder: "resource " + name}, objects)
	}
	for _, row := range neighbours.Rows {
		p.Claims.AddInventory(row)
	}
	return leftovers
}

// ownsNothing reports whether, for certain, no object still carries an inventory's mark.
func (r *run) ownsNothing(ctx context.Context, record inventory.Inventory) bool {
	targets := make([]target, len(record.Objects))
	for i, ref := range record.Objects {
		targets[i].ref = ref
	}
	targets, err := r.find(ctx, targets)
	return err == nil && !slices.ContainsFunc(targets, func(t target) bool {
		return t.live.Annotations[inventory.OwnerAnnotation] == record.Owner.ID()
	})
}
