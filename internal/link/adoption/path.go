package adoption

import (
	"reflect"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// valueAt follows a path of managed fields through a decoded object.
func valueAt(at any, path fieldpath.Path) (any, bool) {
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

// removeAt takes out the field or list item at path. An item that loses its key goes whole.
func removeAt(object map[string]any, path fieldpath.Path) {
	if len(path) > 2 && isKeyOf(path[len(path)-2], path[len(path)-1]) {
		path = path[:len(path)-1]
	}
	last := path[len(path)-1]
	parent, _ := valueAt(object, path[:len(path)-1])
	switch parent := parent.(type) {
	case map[string]any:
		if last.FieldName != nil {
			delete(parent, *last.FieldName)
		}
		// A default such as a CRD's conversion comes back only if its whole map is missing.
		if len(parent) == 0 && len(path) > 2 && path[len(path)-2].FieldName != nil {
			removeAt(object, path[:len(path)-1])
		}
	case []any:
		holder, _ := valueAt(object, path[:len(path)-2])
		fields, isMap := holder.(map[string]any)
		if i := indexOf(parent, last); i >= 0 && isMap {
			fields[*path[len(path)-2].FieldName] = slices.Delete(parent, i, i+1)
		}
	}
}

func isKeyOf(item, field fieldpath.PathElement) bool {
	return item.Key != nil && field.FieldName != nil &&
		slices.ContainsFunc(*item.Key, func(key value.Field) bool { return key.Name == *field.FieldName })
}

// indexOf finds the item that a path element names, by its key or its value.
func indexOf(items []any, element fieldpath.PathElement) int {
	return slices.IndexFunc(items, func(item any) bool {
		if element.Value != nil {
			return value.Equals(value.NewValueInterface(item), *element.Value)
		}
		fields, _ := item.(map[string]any)
		return element.Key != nil && !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
			return !value.Equals(value.NewValueInterface(fields[key.Name]), key.Value)
		})
	})
}

// isEmpty holds for null and for an empty map or list. An empty string may be a key that somebody relies on.
func isEmpty(field any) bool {
	switch field.(type) {
	case map[string]any, []any:
		return reflect.ValueOf(field).Len() == 0
	}
	return field == nil
}
