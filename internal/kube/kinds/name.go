// Package kinds finds where a kind is served, and watches for the CRDs of those that are not yet.
package kinds

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// Name asks for a kind.
type Name struct {
	Group string
	// Kind is the kind itself or, unless Exact, also its plural, singular or short name in any case.
	Kind  string
	Exact bool
	// Version is empty when any will do.
	Version string
	// AnyGroup is set when the user named no group.
	AnyGroup bool
}

// Of asks for exactly the kind and version of an object.
func Of(gvk schema.GroupVersionKind) Name {
	return Name{Group: gvk.Group, Kind: gvk.Kind, Version: gvk.Version, Exact: true}
}

var (
	kindPattern    = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?$`)
	versionPattern = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)
)

// Parse reads "Kafka.kafka.strimzi.io", "kafkas.kafka.strimzi.io", kubectl's
// "kafkas.v1.kafka.strimzi.io", or a kind with no group.
func Parse(text string) (Name, error) {
	kind, group, hasGroup := strings.Cut(text, ".")
	name := Name{Group: group, Kind: kind, AnyGroup: !hasGroup}
	if version, rest, _ := strings.Cut(group, "."); versionPattern.MatchString(version) && isGroup(rest) {
		name.Version, name.Group = version, rest
	}
	if !kindPattern.MatchString(kind) || hasGroup && !isGroup(name.Group) {
		return Name{}, fmt.Errorf("%q is not a kind; write Kind.group or plural.group, as in Kafka.kafka.strimzi.io", text)
	}
	return name, nil
}

// ParseQualified is Parse for a name that has to have a group.
func ParseQualified(text string) (Name, error) {
	name, err := Parse(text)
	if err == nil && name.AnyGroup {
		err = fmt.Errorf("%q names no group; write Kind.group or plural.group, as in Kafka.kafka.strimzi.io", text)
	}
	return name, err
}

// isGroup reports whether a cluster could serve the group: that of a CRD always has a dot.
func isGroup(group string) bool {
	return len(validation.IsDNS1123Subdomain(group)) == 0 && (manifest.BuiltIn(group) || strings.Contains(group, "."))
}

func (n Name) String() string { return strings.TrimSuffix(n.Kind+"."+n.Group, ".") }

func (n Name) matches(kind string, aliases ...string) bool {
	if n.Exact {
		return n.Kind == kind
	}
	return strings.EqualFold(n.Kind, kind) || slices.Contains(aliases, strings.ToLower(n.Kind))
}
