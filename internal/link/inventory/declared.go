package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// Declare returns the inventory that a row's YAML asks for. In written, an object that names no namespace has none.
//
// The inventory lives where most of the named namespaces point, else in the row's own. That is where its user has
// rights, and it keeps apart people who run one Tiltfile, from the same path, with their own namespaces in the YAML.
func Declare(owner Owner, written []manifest.Ref) Inventory {
	inventory := Inventory{Owner: owner, Home: owner.Namespace, Objects: manifest.Qualify(written, owner.Namespace)}
	counts := map[string]int{}
	for _, ref := range written {
		if ref.Namespace != "" {
			counts[ref.Namespace]++
		}
	}
	most := 0
	for _, candidate := range slices.Sorted(maps.Keys(counts)) {
		if counts[candidate] > most {
			inventory.Home, most = candidate, counts[candidate]
		}
	}
	return inventory
}

// Namespaces returns those in which the inventory or its objects may be.
func (i Inventory) Namespaces() []string {
	namespaces := sets.New(i.Home)
	for _, ref := range i.Objects {
		namespaces.Insert(ref.Namespace)
	}
	return sets.List(namespaces)
}

// Continues reports whether stored is an earlier state of this inventory. One with another home counts only if
// the two share an object in either home: then the row was edited, not run again for another namespace.
func (i Inventory) Continues(stored Inventory) bool {
	if stored.Owner != i.Owner {
		return false
	}
	return stored.Home == i.Home || slices.ContainsFunc(stored.Objects, func(ref manifest.Ref) bool {
		return (ref.Namespace == i.Home || ref.Namespace == stored.Home) && slices.Contains(i.Objects, ref)
	})
}

// Inherit divides the objects of an inventory that this one continues into those that the row still answers for, and those
// that it leaves. It leaves a namespace that it has swapped for another, which may be the work of somebody else's run.
func (i Inventory) Inherit(stored Inventory) (own, left []manifest.Ref, err error) {
	if stored.format != format {
		return nil, nil, &FormatError{fmt.Sprintf("the inventory in ConfigMap %s/%s has format %q, and this crdlink writes only format %s; upgrade crdlink",
			stored.Home, stored.Name(), stored.format, format)}
	}
	now := sets.New(i.Namespaces()...).Insert(i.Owner.Namespace)
	swapped := !sets.New(stored.Namespaces()...).Insert(i.Owner.Namespace).IsSuperset(now)
	for _, ref := range stored.Objects {
		if swapped && !now.Has(cmp.Or(ref.Namespace, i.Owner.Namespace)) {
			left = append(left, ref)
		} else {
			own = append(own, ref)
		}
	}
	return own, left, nil
}
