package row

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
)

// desired is what a row asks for. It never changes.
type desired struct {
	// spec is without its objects, which are kept in smaller form.
	spec Spec
	// namespace is for objects that name none.
	namespace string
	readOnly  bool
	// required holds the kinds that the user listed, and kinds those and the objects' too, once each.
	required, kinds []kinds.Name
	objects         []*declaration
	// positions holds those of the objects of each kind.
	positions map[kinds.Name][]int
	// crds holds the positions of the CRDs among the objects.
	crds []int
}

// declaration is one of a row's objects, as it was asked for.
type declaration struct {
	// written has the namespace that the object gets if its kind is namespaced.
	written manifest.Ref
	name    kinds.Name
	origin  manifest.Origin
	wave    apply.Wave
	// request is nil for an object that is only judged.
	request *apply.Request
	// definition is set for a CRD.
	definition kinds.Definition
}

// newDesired prepares each object, with marks as its annotations.
func newDesired(spec Spec, parsed parsed, namespace string, readOnly bool, marks map[string]string) (*desired, error) {
	ownGroups := sets.New[string]()
	for _, definition := range spec.Definitions() {
		ownGroups.Insert(definition.Group)
	}
	spec.Objects = nil
	d := &desired{spec: spec, namespace: namespace, readOnly: readOnly, required: parsed.kinds, kinds: slices.Clone(parsed.kinds)}
	d.positions = map[kinds.Name][]int{}
	for i, obj := range parsed.objects {
		declared := d.add(manifest.RefOf(obj.Unstructured), kinds.Of(obj.GroupVersionKind()))
		declared.origin = obj.Origin
		if readOnly {
			continue
		}
		request, err := apply.Prepare(obj.Unstructured, marks)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", obj.Origin, err)
		}
		declared.request = &request
		declared.wave = apply.WaveOf(obj.Unstructured, ownGroups)
		if declared.written.GroupKind() == manifest.CRDKind {
			declared.definition = kinds.DefinitionOf(obj.Unstructured)
			d.crds = append(d.crds, i)
		}
	}
	for _, attached := range parsed.attachments {
		d.add(manifest.Ref{Group: attached.Kind.Group, Kind: attached.Kind.Kind, Name: attached.Name}, attached.Kind)
	}
	return d, nil
}

func (d *desired) add(ref manifest.Ref, name kinds.Name) *declaration {
	ref.Namespace = cmp.Or(ref.Namespace, d.namespace)
	declared := &declaration{written: ref, name: name}
	d.positions[name] = append(d.positions[name], len(d.objects))
	d.objects = append(d.objects, declared)
	if !slices.Contains(d.kinds, name) {
		d.kinds = append(d.kinds, name)
	}
	return declared
}

// crdOf returns the position of the row's own CRD for a kind, or -1.
func (d *desired) crdOf(name kinds.Name) int {
	for _, i := range d.crds {
		if !name.AnyGroup && d.objects[i].definition.Defines(name) {
			return i
		}
	}
	return -1
}
