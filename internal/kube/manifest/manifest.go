// Package manifest reads Kubernetes objects from YAML and JSON as people save them.
package manifest

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	// MaxBytes bounds one input.
	MaxBytes = 64 << 20
	// MaxDepth bounds the nesting of maps and lists in one document.
	MaxDepth = 200
)

// Origin is the place where an object was written.
type Origin struct {
	Source string `json:"source"`
	Line   int    `json:"line"`
}

func (o Origin) String() string { return fmt.Sprintf("%s:%d", o.Source, o.Line) }

// Object is a Kubernetes object of any kind, with its origin.
type Object struct {
	*unstructured.Unstructured
	Origin Origin
}

// Read returns the objects in data, in order, with lists flattened. Errors start with "name:line".
func Read(name string, data []byte) ([]Object, error) {
	text, err := cleanText(name, data)
	if err != nil {
		return nil, err
	}
	documents, err := decode(name, text)
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, doc := range documents {
		objects, err = doc.appendObjects(objects)
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (d document) appendObjects(objects []Object) ([]Object, error) {
	if d.value == nil {
		return objects, nil
	}
	if items, isList := listItems(d.value); isList {
		var err error
		for _, item := range d.split(items) {
			objects, err = item.appendObjects(objects)
			if err != nil {
				return nil, err
			}
		}
		return objects, nil
	}
	fields, isMap := d.value.(map[string]any)
	if !isMap {
		return nil, fmt.Errorf("%s: this is plain text, not a Kubernetes object; expected YAML or JSON with apiVersion and kind", d.origin)
	}
	if len(fields) == 0 {
		return objects, nil
	}
	if err := checkIdentity(fields); err != nil {
		return nil, fmt.Errorf("%s: %w", d.origin, err)
	}
	return append(objects, Object{&unstructured.Unstructured{Object: fields}, d.origin}), nil
}

// listItems recognises a bare array, a List, and a typed list such as PodList.
func listItems(value any) ([]any, bool) {
	if items, isArray := value.([]any); isArray {
		return items, true
	}
	fields, _ := value.(map[string]any)
	kind, _ := fields["kind"].(string)
	itemKind, endsInList := strings.CutSuffix(kind, "List")
	items, hasItems := fields["items"].([]any)
	// A named object is no list, whatever its kind is called: think of an AllowList.
	name, _, _ := unstructured.NestedString(fields, "metadata", "name")
	isList := kind == "List" && (hasItems || fields["items"] == nil) || endsInList && hasItems && name == ""
	if !isList {
		return nil, false
	}
	for _, item := range items {
		// The API server leaves the type out of a typed list's items.
		if item, ok := item.(map[string]any); ok && itemKind != "" && item["kind"] == nil {
			item["kind"], item["apiVersion"] = itemKind, fields["apiVersion"]
		}
	}
	return items, true
}
