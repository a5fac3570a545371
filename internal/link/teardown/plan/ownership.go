package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
)

// Leaver is a row whose objects are to go.
type Leaver struct {
	// Inventory is what the row declares now.
	inventory.Inventory
	Needs []string
	// Attached objects, as "kind/name", stay even if the row once applied them.
	Attached []string
}

// Neighbours is what the rest of a project declares now. It is fresher than any inventory, so an
// object that moves from one row to another is safe before the new row has applied it.
type Neighbours struct {
	// Complete is set when Rows and Disabled hold every row of the project that stays. The project's other inventories are then leftovers.
	Complete bool
	Rows     []inventory.Inventory
	// Disabled names the rows that count only through their stored inventories.
	Disabled []string
	// Others holds the objects of resources that are not rows, by the resource's name.
	Others map[string][]manifest.Ref
	// Alongside holds the inventories of rows that others are deleting now.
	Alongside []inventory.Inventory
}

// Ownership says whose objects may go, and who still wants which.
type Ownership struct {
	// Owners holds the IDs of the rows that are leaving.
	Owners sets.Set[string]
	// Former holds the inventories that the leaving rows wrote under another default namespace.
	Former []inventory.Inventory
	// Leftovers holds the inventories of rows that the project no longer has.
	Leftovers []inventory.Inventory

	objects    map[manifest.Ref][]claim
	namespaces map[string][]claim
}

// claim is somebody's wish that an object stay.
type claim struct {
	cause  Cause
	reason string
	// row is nil unless a row makes the claim.
	row *inventory.Inventory
}

// Divide sorts the stored inventories. gone holds the projects whose folders no longer exist.
func Divide(leavers []Leaver, stored []inventory.Inventory, neighbours Neighbours, gone sets.Set[string]) Ownership {
	o := Ownership{Owners: sets.New[string]()}
	leaving := slices.Clone(neighbours.Alongside)
	projects, rows := sets.New[string](), sets.New(neighbours.Disabled...)
	for _, leaver := range leavers {
		leaving = append(leaving, leaver.Inventory)
		projects.Insert(leaver.Owner.Project)
	}
	for _, row := range leaving {
		o.Owners.Insert(row.Owner.ID())
		rows.Insert(row.Owner.Row)
	}
	for _, row := range neighbours.Rows {
		rows.Insert(row.Owner.Row)
		o.claimForRow(row, Shared, nil)
	}
	for name, objects := range neighbours.Others {
		o.Claim(objects, Shared, "resource "+name+" still uses it")
	}
	for _, record := range stored {
		successor := slices.IndexFunc(leavers, func(leaver Leaver) bool { return leaver.succeeds(record) })
		switch {
		case slices.ContainsFunc(leaving, func(row inventory.Inventory) bool { return row.Continues(record) }):
		case successor >= 0:
			o.Former = append(o.Former, record)
			o.Owners.Insert(record.Owner.ID())
			o.claimForRow(record, Shared, leavers[successor].Objects)
		case neighbours.Complete && projects.Has(record.Owner.Project) && !rows.Has(record.Owner.Row):
			o.Leftovers = append(o.Leftovers, record)
		case gone.Has(record.Owner.Project) && !projects.Has(record.Owner.Project):
			o.claimForRow(record, Abandoned, nil)
		default:
			o.claimForRow(record, Shared, nil)
		}
	}
	return o
}

// succeeds reports whether record is this very row's, from a run with another default namespace.
func (l Leaver) succeeds(record inventory.Inventory) bool {
	former := record.Owner
	return !l.NamespaceGiven && !record.NamespaceGiven && former.Project == l.Owner.Project && former.Row == l.Owner.Row && former.Namespace != l.Owner.Namespace
}

// Keep records the objects whose YAML asks to be kept. namespace is for those that name none.
func (o *Ownership) Keep(requests []KeepRequest, namespace string) {
	for _, request := range requests {
		request.Ref.Namespace = cmp.Or(request.Ref.Namespace, namespace)
		o.Claim([]manifest.Ref{request.Ref}, ByPolicy, "it is annotated "+request.Policy)
	}
}

// Claim records a wish that objects stay.
func (o *Ownership) Claim(objects []manifest.Ref, cause Cause, reason string) {
	o.add(claim{cause: cause, reason: reason}, objects, nil)
}

func (o *Ownership) claimForRow(row inventory.Inventory, cause Cause, except []manifest.Ref) {
	reason := row.Owner.String() + " still uses it"
	if cause == Abandoned {
		reason += ", but that project's folder is gone, or is on another machine"
	}
	o.add(claim{cause, reason, &row}, row.Objects, except)
}

func (o *Ownership) add(wish claim, objects, except []manifest.Ref) {
	if o.objects == nil {
		o.objects = map[manifest.Ref][]claim{}
		o.namespaces = map[string][]claim{}
	}
	excepted := sets.New[manifest.Ref]()
	for _, ref := range except {
		excepted.Insert(ref, clusterScoped(ref))
	}
	sheltered := sets.New[string]()
	for _, ref := range objects {
		// Objects are named before their kinds are known, so the namespace may mean nothing.
		for _, name := range []manifest.Ref{ref, clusterScoped(ref)} {
			if !excepted.Has(name) {
				o.objects[name] = append(o.objects[name], wish)
			}
		}
		if !excepted.Has(ref) && !sheltered.Has(ref.Namespace) {
			sheltered.Insert(ref.Namespace)
			o.namespaces[ref.Namespace] = append(o.namespaces[ref.Namespace], claim{wish.cause, holds(ref), wish.row})
		}
	}
}

func clusterScoped(ref manifest.Ref) manifest.Ref {
	ref.Namespace = ""
	return ref
}

// claimOn sums up the claims on an object. The weightiest gives the reason.
func (o *Ownership) claimOn(object Object) (Kept, bool) {
	claims := o.objects[object.Ref]
	if object.Ref.GroupKind() == manifest.NamespaceKind {
		claims = slices.Concat(claims, o.namespaces[object.Ref.Name])
	}
	if len(claims) == 0 {
		return Kept{}, false
	}
	claims = slices.SortedStableFunc(slices.Values(claims), func(a, b claim) int { return cmp.Compare(a.cause, b.cause) })
	kept := Kept{Object: object, Cause: claims[0].cause, Reason: claims[0].reason}
	ours := o.Owners.Has(object.Meta.Annotations[inventory.OwnerAnnotation])
	for _, wish := range claims {
		if wish.row == nil {
			continue
		}
		kept.Claimants = append(kept.Claimants, *wish.row)
		// A row that stays can delete the object in its turn only if it carries that row's mark.
		if ours && kept.Heir == "" {
			kept.Heir = wish.row.Owner.ID()
		}
	}
	return kept, true
}

// Departed returns the IDs of the rows for whose sake objects were kept, and that no longer claim them.
func (o *Ownership) Departed(kept []Kept) sets.Set[string] {
	departed := sets.New[string]()
	for _, before := range kept {
		now, _ := o.claimOn(before.Object)
		for _, claimant := range before.Claimants {
			if !slices.ContainsFunc(now.Claimants, func(row inventory.Inventory) bool { return row.Owner == claimant.Owner }) {
				departed.Insert(claimant.Owner.ID())
			}
		}
	}
	return departed
}

// Without drops from recorded the objects in live, which are named as the cluster names them.
func Without(recorded, live []manifest.Ref) []manifest.Ref {
	dropped := sets.New(live...)
	return slices.DeleteFunc(slices.Clone(recorded), func(ref manifest.Ref) bool { return dropped.HasAny(ref, clusterScoped(ref)) })
}
