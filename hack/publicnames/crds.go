package main

import (
	"fmt"
	"os"

	"github.com/crdlink/crdlink/internal/kube/yaml"
)

// definition is the part of a CustomResourceDefinition that users write or type.
type definition struct {
	Metadata struct{ Name string }
	Spec     struct {
		Scope string
		Names struct {
			Kind       string
			ShortNames []string
		}
		Versions []struct {
			Name         string
			Served       bool
			Subresources map[string]any
			Schema       struct{ OpenAPIV3Schema schema }
		}
	}
}

type schema struct {
	Properties           map[string]schema
	Items                *schema
	AdditionalProperties *schema
	Enum                 []any
}

// crdNames lists a CRD's names, its served versions, and their fields and enumerated values.
func crdNames(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var crd definition
	if err := yaml.Unmarshal(text, &crd); err != nil {
		return nil, err
	}
	kind := "crd " + crd.Spec.Names.Kind
	names := []string{kind + " name " + crd.Metadata.Name, kind + " scope " + crd.Spec.Scope}
	for _, short := range crd.Spec.Names.ShortNames {
		names = append(names, kind+" short name "+short)
	}
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		prefix := kind + " " + version.Name
		names = append(names, prefix)
		for subresource := range version.Subresources {
			names = append(names, prefix+" /"+subresource)
		}
		names = append(names, version.Schema.OpenAPIV3Schema.fields(prefix+" ")...)
	}
	return names, nil
}

func (s schema) fields(path string) (names []string) {
	for _, value := range s.Enum {
		names = append(names, fmt.Sprintf("%s = %#v", path, value))
	}
	for name, property := range s.Properties {
		field := path + "." + name
		names = append(names, field)
		names = append(names, property.fields(field)...)
	}
	if s.Items != nil {
		names = append(names, s.Items.fields(path+"[]")...)
	}
	if s.AdditionalProperties != nil {
		names = append(names, s.AdditionalProperties.fields(path+".*")...)
	}
	return names
}
