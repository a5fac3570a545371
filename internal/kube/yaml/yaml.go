// Package yaml reads and writes single YAML documents as Kubernetes does. Package manifest reads a user's files, which
// hold many documents and need errors with lines.
package yaml

import (
	// These are one parser: the second and third are Kubernetes' wrappers of the first.
	yaml11 "go.yaml.in/yaml/v2"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	k8syaml "sigs.k8s.io/yaml"
)

// Marshal writes a value by its JSON tags, with sorted keys. Its output is stored in clusters, so it must not change.
func Marshal(value any) ([]byte, error) { return k8syaml.Marshal(value) }

// Unmarshal fills a value by its JSON tags.
func Unmarshal(text []byte, into any) error { return k8syaml.Unmarshal(text, into) }

// ToJSON converts a document as the kubelet does: text that starts with a brace is taken for JSON, and not checked.
func ToJSON(text []byte) ([]byte, error) { return utilyaml.ToJSON(text) }

// Parse returns a document with map[any]any for its maps. It saves Unmarshal's trip through JSON text.
func Parse(text []byte) (any, error) {
	var document any
	err := yaml11.Unmarshal(text, &document)
	return document, err
}
