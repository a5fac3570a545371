// Package objects talks to the API server about objects of any kind. Objects are kept as text, and decoded when they
// are needed into the form that both gojq and text/template read.
package objects

import (
	"bytes"
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Object is decoded JSON whose numbers are json.Number. Goroutines share it, so it is never changed once decoded.
type Object = unstructured.Unstructured

// Decode reads one object.
func Decode(data []byte) (*Object, error) {
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&fields); err != nil {
		return nil, err
	}
	return wrap(fields), nil
}

// wrap drops managedFields, which is often larger than the rest of the object.
func wrap(fields map[string]any) *Object {
	delete(Map(fields, "metadata"), "managedFields")
	return &Object{Object: fields}
}

// Field returns the value at a path of keys, or nil. It copies nothing.
func Field(value any, path ...string) any {
	for _, key := range path {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

// String returns the string at a path, or "".
func String(value any, path ...string) string {
	text, _ := Field(value, path...).(string)
	return text
}

// Map returns the map at a path, or nil.
func Map(value any, path ...string) map[string]any {
	fields, _ := Field(value, path...).(map[string]any)
	return fields
}

// List returns the list at a path, or nil.
func List(value any, path ...string) []any {
	items, _ := Field(value, path...).([]any)
	return items
}

// Find returns the first map in a list whose key holds the given string, or nil.
func Find(list []any, key, want string) map[string]any {
	for _, item := range list {
		if String(item, key) == want {
			return Map(item)
		}
	}
	return nil
}
