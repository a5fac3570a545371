package inventory

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/manifest"
)

// Declare returns the inventory that a row's YAML asks for. In written, an object that names no
// namespace has none. namespace is the row's own, if any, and fallback that of the context.
//
// The inventory lives where the row's objects do. That is where its user has rights, and it keeps
// apart people who run one Tiltfile, from the same path, against different namespaces of one cluster.
func Declare(owner Owner, written []manifest.Ref, namespace, fallback string) Inventory {
	inventory := Inventory{Owner: owner, Namespace: namespace}
	counts := map[string]int{}
	for _, ref := range written {
		if ref.Namespace != "" {
			counts[ref.Namespace]++
		}
		ref.Namespace = cmp.Or(ref.Namespace, namespace, fallback)
		inventory.Objects = append(inventory.Objects, ref)
	}
	if namespace == "" {
		inventory.Namespace = fallback
		most := 0
		for _, candidate := range slices.Sorted(maps.Keys(counts)) {
			if counts[candidate] > most {
				inventory.Namespace, most = candidate, counts[candidate]
			}
		}
	}
	return inventory
}

// Namespaces returns those in which the inventory or its objects may be.
func (i Inventory) Namespaces() []string {
	namespaces := sets.New(i.Namespace)
	for _, ref := range i.Objects {
		namespaces.Insert(ref.Namespace)
	}
	return sets.List(namespaces.Delete(""))
}

// Continues reports whether stored is an earlier state of this inventory. One stored elsewhere
// counts only if it shares an object in this one's namespace: then the row was edited, not run again for another namespace.
func (i Inventory) Continues(stored Inventory) bool {
	if stored.Owner != i.Owner {
		return false
	}
	return stored.Namespace == i.Namespace || slices.ContainsFunc(stored.Objects, func(ref manifest.Ref) bool {
		return ref.Namespace == i.Namespace && slices.Contains(i.Objects, ref)
	})
}

// Claims says which objects are still wanted, and by whom.
type Claims struct {
	objects    map[manifest.Ref]Claim
	namespaces map[string]Claim
}

// Claim is somebody's wish to keep an object.
type Claim struct {
	// Holder describes the claimant to a person.
	Holder string
	// ID is the claimant's value for OwnerAnnotation. It is empty for one that is no row.
	ID string
}

// Add records a claim on objects, and on the namespaces that hold them.
func (c *Claims) Add(claim Claim, objects []manifest.Ref) {
	if c.objects == nil {
		c.objects, c.namespaces = map[manifest.Ref]Claim{}, map[string]Claim{}
	}
	refs := manifest.Refs{}
	refs.Add(objects...)
	for ref := range refs {
		c.objects[ref], c.namespaces[ref.Namespace] = claim, claim
	}
}

// AddInventory records the claim of a row.
func (c *Claims) AddInventory(inventory Inventory) {
	c.Add(Claim{inventory.Owner.String(), inventory.Owner.ID()}, inventory.Objects)
}

// On returns the claim on an object, given as the cluster names it.
func (c *Claims) On(live manifest.Ref) (Claim, bool) {
	claim, found := c.objects[live]
	if !found && live.GroupKind() == manifest.NamespaceKind {
		claim, found = c.namespaces[live.Name]
	}
	return claim, found
}
