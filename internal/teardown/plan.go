// Package teardown deletes a row's objects in an order that lets finalizers run, and spares what is not the row's to delete.
package teardown

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/inventory"
	"github.com/crdlink/crdlink/internal/manifest"
)

// Group is the objects of one row, or of one of Tilt's own resources.
type Group struct {
	Name    string
	Objects []manifest.Ref
	// Needs names the groups that must outlive this one.
	Needs []string
	// Unmarked objects are deleted whoever applied them, as kubectl would. The others must carry the mark of one of Plan.Owners.
	Unmarked bool
}

// Plan says what to delete.
type Plan struct {
	Groups []Group
	// Owners holds the IDs of the rows that are leaving.
	Owners sets.Set[string]
	// Claims are those of everybody who stays.
	Claims Claims
	// Alongside holds the inventories of rows that others are deleting now. Their operators may be in Groups.
	Alongside []inventory.Inventory

	CRDs, Namespaces bool
	// Patience bounds each wait for finalizers. Zero means no bound.
	Patience time.Duration
	// Drained, if set, is called once no finalizer is awaited any more, and before the CRDs go.
	Drained func()
	// Log receives one line for each thing done or spared. Calls never overlap.
	Log func(line string)
}

// levels orders groups so that each comes before those that it needs.
func levels(groups []Group) [][]Group {
	var ordered [][]Group
	for left := slices.Clone(groups); len(left) > 0; {
		needed := sets.New[string]()
		for _, group := range left {
			needed.Insert(slices.DeleteFunc(slices.Clone(group.Needs), func(name string) bool { return name == group.Name })...)
		}
		var free, rest []Group
		for _, group := range left {
			if needed.Has(group.Name) {
				rest = append(rest, group)
			} else {
				free = append(free, group)
			}
		}
		if len(free) == 0 { // a cycle has no right order
			free, rest = rest, nil
		}
		ordered, left = append(ordered, free), rest
	}
	return ordered
}
