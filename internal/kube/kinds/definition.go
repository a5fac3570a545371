package kinds

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// Definition is what a CRD says about its kind.
type Definition struct {
	Group  string `json:"group"`
	Kind   string `json:"kind"`
	Plural string `json:"plural"`
	// Aliases are the singular and the short names.
	Aliases []string `json:"aliases,omitempty"`
	// Versions are those that are served.
	Versions []string `json:"versions"`
}

// DefinitionOf reads a CRD as a user wrote it.
func DefinitionOf(crd *unstructured.Unstructured) Definition {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(crd.Object, path...)
		return value
	}
	definition := Definition{Group: text("spec", "group"), Kind: text("spec", "names", "kind"), Plural: text("spec", "names", "plural")}
	definition.Aliases, _, _ = unstructured.NestedStringSlice(crd.Object, "spec", "names", "shortNames")
	if singular := text("spec", "names", "singular"); singular != "" {
		definition.Aliases = append(definition.Aliases, singular)
	}
	field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := field.([]any)
	for _, version := range versions {
		if version, _ := version.(map[string]any); version["served"] == true {
			definition.Versions = append(definition.Versions, fmt.Sprint(version["name"]))
		}
	}
	return definition
}

// Defines reports whether this is the kind that name asks for, in whatever version.
func (d Definition) Defines(name Name) bool {
	return (name.AnyGroup || name.Group == d.Group) && name.matches(d.Kind, append([]string{d.Plural}, d.Aliases...)...)
}

// Serves reports whether the definition also has the version that name asks for.
func (d Definition) Serves(name Name) bool {
	return d.Defines(name) && (name.Version == "" || slices.Contains(d.Versions, name.Version))
}

// registration is a CRD as the cluster has it, without its schemas.
type registration struct {
	Definition
	singular string
	// declared also has the versions that are not served.
	declared    []string
	uid         types.UID
	created     time.Time
	version     string
	generation  int64
	namespaced  bool
	terminating bool
	// unserved says why the CRD is not Established.
	unserved string
	storage  string
	statuses map[string]*StatusSchema
}

// UnmarshalJSON reads a CRD from the cluster.
func (r *registration) UnmarshalJSON(data []byte) error {
	var crd struct {
		Metadata struct {
			cluster.Meta
			Generation        int64
			CreationTimestamp time.Time
		}
		Spec struct {
			Group, Scope string
			Names        struct {
				Kind, Plural, Singular string
				ShortNames             []string
			}
			Versions []json.RawMessage
		}
		Status struct{ Conditions []metav1.Condition }
	}
	if err := json.Unmarshal(data, &crd); err != nil {
		return err
	}
	names := crd.Spec.Names
	*r = registration{
		Definition: Definition{Group: crd.Spec.Group, Kind: names.Kind, Plural: names.Plural, Aliases: append(names.ShortNames, names.Singular)},
		uid:        crd.Metadata.UID, version: crd.Metadata.ResourceVersion, generation: crd.Metadata.Generation, created: crd.Metadata.CreationTimestamp,
		namespaced: crd.Spec.Scope == "Namespaced", terminating: crd.Metadata.DeletedAt != nil,
		unserved: whyUnserved(crd.Status.Conditions), statuses: map[string]*StatusSchema{}, singular: names.Singular,
	}
	for _, raw := range crd.Spec.Versions {
		var version struct {
			Name            string
			Served, Storage bool
		}
		err := json.Unmarshal(raw, &version)
		r.declared = append(r.declared, version.Name)
		if err == nil && version.Served {
			r.Versions = append(r.Versions, version.Name)
			r.statuses[version.Name], err = ParseStatusSchema(raw)
			if version.Storage || r.storage == "" {
				r.storage = version.Name
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func whyUnserved(conditions []metav1.Condition) string {
	why := "its CRD is not Established yet"
	for _, condition := range conditions {
		switch {
		case condition.Type == "Established" && condition.Status == metav1.ConditionTrue:
			return ""
		case condition.Type == "NamesAccepted" && condition.Status == metav1.ConditionFalse:
			why = "the names of its CRD were not accepted: " + condition.Message
		}
	}
	return why
}

func (r *registration) kind(name Name) (Kind, error) {
	if r.unserved != "" {
		return Kind{}, &MissingError{r.unserved}
	}
	version := name.Version
	if version == "" {
		// The storage version needs no conversion webhook, which may be down.
		version = r.storage
	}
	if !slices.Contains(r.Versions, version) {
		if r.terminating {
			return Kind{}, &MissingError{"its CRD is being deleted"}
		}
		return Kind{}, &UnservedError{Name: name, Served: r.Versions}
	}
	gvk := schema.GroupVersionKind{Group: r.Group, Version: version, Kind: r.Kind}
	return Kind{
		Resource: cluster.Resource{GroupVersionKind: gvk, Plural: r.Plural, Namespaced: r.namespaced},
		CRD:      r.uid, Registered: r.created, Generation: r.generation, Terminating: r.terminating, Status: r.statuses[version],
	}, nil
}
