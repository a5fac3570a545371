// Package fields follows paths through decoded objects, and works out which field manager owns what.
package fields

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// ValueAt follows a path through a decoded object.
func ValueAt(at any, path fieldpath.Path) (any, bool) {
	for _, element := range path {
		found := false
		switch parent := at.(type) {
		case map[string]any:
			if element.FieldName != nil {
				at, found = parent[*element.FieldName]
			}
		case []any:
			if i := indexOf(parent, element); i >= 0 {
				at, found = parent[i], true
			}
		}
		if !found {
			return nil, false
		}
	}
	return at, true
}

// Has reports whether an object has a value other than null at path.
func Has(object any, path fieldpath.Path) bool {
	found, _ := ValueAt(object, path)
	return found != nil
}

// Set replaces the field at path, if its parent exists.
func Set(object map[string]any, path fieldpath.Path, replacement any) {
	parent, _ := ValueAt(object, path[:len(path)-1])
	if fields, isMap := parent.(map[string]any); isMap {
		fields[Name(path, len(path)-1)] = replacement
	}
}

// Remove takes out the field or list item at path.
func Remove(object map[string]any, path fieldpath.Path) {
	last := path[len(path)-1]
	parent, _ := ValueAt(object, path[:len(path)-1])
	switch parent := parent.(type) {
	case map[string]any:
		delete(parent, Name(path, len(path)-1))
	case []any:
		if i := indexOf(parent, last); i >= 0 {
			Set(object, path[:len(path)-1], slices.Delete(parent, i, i+1))
		}
	}
}

// Name returns the field name at one place of a path, or nothing if there is none.
func Name(path fieldpath.Path, i int) string {
	if i < 0 || path[i].FieldName == nil {
		return ""
	}
	return *path[i].FieldName
}

// Child returns the path of a field below path, and leaves that as it is.
func Child(path fieldpath.Path, name string) fieldpath.Path {
	return append(slices.Clip(path), fieldpath.FieldNameElement(name))
}

// IsKeyOf reports whether field is one of those that identify a list item.
func IsKeyOf(item, field fieldpath.PathElement) bool {
	return item.Key != nil && field.FieldName != nil &&
		slices.ContainsFunc(*item.Key, func(key value.Field) bool { return key.Name == *field.FieldName })
}

// Walk calls visit for each field below at, parents first. List items are named by their positions.
func Walk(at any, path fieldpath.Path, visit func(fieldpath.Path, any)) {
	switch parent := at.(type) {
	case map[string]any:
		for name, child := range parent {
			below := Child(path, name)
			visit(below, child)
			Walk(child, below, visit)
		}
	case []any:
		for i, item := range parent {
			Walk(item, append(slices.Clip(path), fieldpath.IndexElement(i)), visit)
		}
	}
}

func indexOf(items []any, element fieldpath.PathElement) int {
	if element.Index == nil {
		return slices.IndexFunc(items, func(item any) bool { return Names(element, item) })
	}
	if *element.Index < len(items) {
		return *element.Index
	}
	return -1
}

// Names reports whether a path element names a list item, by its key or its value.
func Names(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(value.NewValueInterface(item), *element.Value)
	}
	fields, isMap := item.(map[string]any)
	return isMap && element.Key != nil && !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		// YAML leaves out a key that has a default. That of a port is the one that is known.
		if fields[key.Name] == nil {
			return len(*element.Key) == 1 || key.Name == "protocol" && key.Value.Unstructured() != "TCP"
		}
		return !value.Equals(value.NewValueInterface(fields[key.Name]), key.Value)
	})
}
