package teardown

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	var attached []manifest.Ref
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
		own, err := leaver.attachments(ctx, catalog)
		if err != nil {
			return err
		}
		attached = append(attached, own...)
		objects := slices.Concat(leaver.Objects, without(recorded, own))
		// A row creates its namespace without declaring it.
		var namespace metav1.PartialObjectMetadata
		if plan.Namespaces && client.Get(ctx, cluster.Namespaces, "", leaver.Owner.Namespace, &namespace) == nil && namespace.Annotations[inventory.OwnerAnnotation] != "" {
			objects = append(objects, manifest.Ref{Kind: manifest.NamespaceKind.Kind, Name: namespace.Name})
		}
		plan.Groups = append(plan.Groups, Group{Name: leaver.Owner.Row, Objects: objects, Needs: leaver.Needs})
	}
	r := newRun(client, catalog, plan)
	r.attached = attached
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
	attached, err := row.attachments(ctx, catalog)
	if err != nil {
		return err
	}
	if _, _, err := plan.protect(ctx, client, []inventory.Inventory{row.Inventory}, neighbours); err != nil {
		return err
	}
	// A cluster-scoped object may be on record under another namespace than it is now declared with.
	plan.Claims.add(claim{reason: "the row still declares it"}, row.Objects)
	plan.Groups = []Group{{Objects: without(stale, attached)}}
	return Run(ctx, client, catalog, plan)
}

// attachments names those of the attached objects whose kinds are served.
func (l Leaver) attachments(ctx context.Context, catalog *kinds.Catalog) ([]manifest.Ref, error) {
	var refs []manifest.Ref
	for _, text := range l.Attached {
		attached, err := kinds.ParseObject(text)
		if err != nil {
			return nil, err
		}
		kind, err := catalog.Resolve(ctx, attached.Kind)
		if kinds.Absent(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		ref := manifest.Ref{Group: kind.Group, Kind: kind.Kind, Name: attached.Name}
		if kind.Namespaced {
			ref.Namespace = l.Owner.Namespace
		}
		refs = append(refs, ref)
	}
	return refs, nil
}

// without drops from recorded the objects in live, which are named as the cluster names them.
func without(recorded, live []manifest.Ref) []manifest.Ref {
	return slices.DeleteFunc(slices.Clone(recorded), func(ref manifest.Ref) bool {
		return slices.Contains(live, ref) || slices.Contains(live, manifest.Ref{Group: ref.Group, Kind: ref.Kind, Name: ref.Name})
	})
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
