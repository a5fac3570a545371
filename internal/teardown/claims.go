package teardown

import (
	"github.com/crdlink/crdlink/internal/inventory"
	"github.com/crdlink/crdlink/internal/manifest"
)

// Claims says which objects are still wanted, and why.
type Claims struct {
	objects    map[manifest.Ref]claim
	namespaces map[string]claim
}

type claim struct {
	reason string
	// heir is the ID of the row that wants the object, if a row does.
	heir string
}

// AddRow records the claim of a row on its objects.
func (c *Claims) AddRow(row inventory.Inventory) {
	c.add(claim{row.Owner.String() + " still uses it", row.Owner.ID()}, row.Objects)
}

// AddKept records objects whose YAML asks that they be kept, whether or not that has been applied.
func (c *Claims) AddKept(objects []manifest.Ref) { c.add(claim{reason: keptByPolicy}, objects) }

func (c *Claims) add(wish claim, objects []manifest.Ref) {
	if c.objects == nil {
		c.objects, c.namespaces = map[manifest.Ref]claim{}, map[string]claim{}
	}
	for _, ref := range objects {
		c.objects[ref], c.namespaces[ref.Namespace] = wish, claim{"it holds " + ref.String() + ", which stays", wish.heir}
		// Objects are named before their kinds are known, so the namespace may mean nothing.
		ref.Namespace = ""
		c.objects[ref] = wish
	}
}

// on returns the claim on an object, given as the cluster names it.
func (c *Claims) on(live manifest.Ref) (claim, bool) {
	wish, found := c.objects[live]
	if !found && live.GroupKind() == manifest.NamespaceKind {
		wish, found = c.namespaces[live.Name]
	}
	return wish, found
}

// Kept names the objects that are annotated to outlive a teardown.
func Kept(objects []manifest.Object) []manifest.Ref {
	var kept []manifest.Ref
	for _, obj := range objects {
		if isKept(obj.GetAnnotations()) {
			kept = append(kept, manifest.RefOf(obj.Unstructured))
		}
	}
	return kept
}

const keptByPolicy = "it is annotated tilt.dev/down-policy: keep"

func isKept(annotations map[string]string) bool { return annotations["tilt.dev/down-policy"] == "keep" }
