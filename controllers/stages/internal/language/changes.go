package language

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// Changes reports whether a rendered body would change the object. The usual patches are decided by a look at the
// decoded fields; the rest are applied to a copy.
func (p *Patch) Changes(object *objects.Object, body any) (bool, error) {
	kind := object.GroupVersionKind()
	typed := kind == objects.Pods.GroupVersionKind || kind == objects.Nodes.GroupVersionKind
	switch {
	case p.Type == types.MergePatchType && !typed:
		return mergeChanges(object.Object, body), nil
	case p.Type == types.StrategicMergePatchType && !scheme.Scheme.Recognizes(kind):
		// Only the API server knows this kind's merge keys, or that it has none.
		return true, nil
	case kind == objects.Pods.GroupVersionKind && advancesPod(objects.Map(object.Object, "status"), objects.Map(body, "status")):
		return true, nil
	}
	return p.changesWhenApplied(object, body, typed)
}

// mergeChanges reports whether a JSON merge patch changes a value.
func mergeChanges(current, patch any) bool {
	patched, ok := patch.(map[string]any)
	if !ok {
		return !reflect.DeepEqual(current, patch)
	}
	fields, ok := current.(map[string]any)
	if !ok {
		return true
	}
	for key, value := range patched {
		if old, present := fields[key]; value == nil && present || value != nil && mergeChanges(old, value) {
			return true
		}
	}
	return false
}

// advancesPod spots the changes that nearly every pod transition makes. False means only that it saw none of them.
func advancesPod(status, patch map[string]any) bool {
	differs := func(before, after any, key string) bool {
		value := objects.String(after, key)
		return value != "" && value != objects.String(before, key)
	}
	if differs(status, patch, "phase") || differs(status, patch, "podIP") {
		return true
	}
	conditions := objects.List(patch, "conditions")
	for i, condition := range conditions {
		kind := objects.String(condition, "type")
		repeated := objects.Find(conditions[i+1:], "type", kind) != nil
		if !repeated && differs(objects.Find(objects.List(status, "conditions"), "type", kind), condition, "status") {
			return true
		}
	}
	for _, list := range []string{"containerStatuses", "initContainerStatuses"} {
		for _, container := range objects.List(patch, list) {
			before := objects.Find(objects.List(status, list), "name", objects.String(container, "name"))
			for _, state := range []string{"waiting", "running", "terminated"} {
				if objects.Map(container, "state", state) != nil && objects.Map(before, "state", state) == nil {
					return true
				}
			}
		}
	}
	return false
}

func (p *Patch) changesWhenApplied(object *objects.Object, body any, typed bool) (bool, error) {
	before, after, err := p.applyLocally(object, body)
	if err != nil {
		return false, err
	}
	if !typed {
		return !jsonpatch.Equal(before, after), nil
	}
	// The API server drops unknown fields and fractions of a second, so they are no change.
	documents := [2][]byte{before, after}
	for i, document := range documents {
		value, err := scheme.Scheme.New(object.GroupVersionKind())
		if err == nil {
			err = utiljson.Unmarshal(document, value)
		}
		if err == nil {
			documents[i], err = json.Marshal(value)
		}
		if err != nil {
			return false, fmt.Errorf("the patch does not fit a %s: %w", object.GetKind(), err)
		}
	}
	return !bytes.Equal(documents[0], documents[1]), nil
}

// Result returns the object as a rendered body would leave it.
func (p *Patch) Result(object *objects.Object, body any) (*objects.Object, error) {
	_, after, err := p.applyLocally(object, body)
	if err != nil {
		return nil, err
	}
	return objects.Decode(after)
}

func (p *Patch) applyLocally(object *objects.Object, body any) (before, after []byte, err error) {
	before, err = json.Marshal(object.Object)
	if err != nil {
		return nil, nil, err
	}
	patch, err := json.Marshal(body)
	if err != nil {
		return nil, nil, err
	}
	switch p.Type {
	case types.JSONPatchType:
		var operations jsonpatch.Patch
		operations, err = jsonpatch.DecodePatch(patch)
		if err == nil {
			after, err = operations.Apply(before)
		}
	case types.StrategicMergePatchType:
		var prototype any
		prototype, err = scheme.Scheme.New(object.GroupVersionKind())
		if err == nil {
			after, err = strategicpatch.StrategicMergePatch(before, patch, prototype)
		}
	default:
		after, err = jsonpatch.MergePatch(before, patch)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the patch does not apply: %w", err)
	}
	return before, after, nil
}
