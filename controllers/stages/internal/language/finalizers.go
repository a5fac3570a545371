package language

import (
	"fmt"
	"slices"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// Finalizers is an edit of an object's finalizers.
type Finalizers v1alpha1.Finalizers

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// Operations returns the edit as a JSON patch, which is empty when nothing would change. If the list has moved on
// since the snapshot, the patch fails; it never takes away a finalizer that it was not meant to.
func (f *Finalizers) Operations(object *objects.Object) []Operation {
	const path = "/metadata/finalizers"
	before := object.GetFinalizers()
	after := slices.Clone(before)
	var operations []Operation
	for i, name := range slices.Backward(before) {
		if f.Empty || slices.Contains(f.Remove, v1alpha1.Finalizer{Value: name}) {
			at := fmt.Sprintf("%s/%d", path, i)
			operations = append(operations, Operation{"test", at, name}, Operation{Op: "remove", Path: at})
			after = slices.Delete(after, i, i+1)
		}
	}
	for _, added := range f.Add {
		if !slices.Contains(after, added.Value) {
			after = append(after, added.Value)
			operations = append(operations, Operation{"add", path + "/-", added.Value})
		}
	}
	switch {
	case slices.Equal(before, after):
		return nil
	case len(before) == 0:
		// Testing for null passes only while the list is still absent.
		return []Operation{{"test", path, []string(nil)}, {"add", path, after}}
	default:
		return operations
	}
}
