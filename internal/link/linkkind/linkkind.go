// Package linkkind holds what link_kind declares for every object of a kind.
package linkkind

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/overrides"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// Declaration is one call, or several that have been merged.
type Declaration struct {
	Kind string `json:"kind"`
	// Options has no more than ready, failed, wait and check_generation.
	overrides.Options
	Selectors     []labels.Set `json:"extra_pod_selectors,omitempty"`
	PodNamespaces []string     `json:"pod_namespaces,omitempty"`
	IgnorePods    []labels.Set `json:"ignore_pods,omitempty"`
	Kinds         []string     `json:"kinds,omitempty"`
}

// Validate finds every mistake that can be found without a cluster.
func (d Declaration) Validate() error {
	if _, err := kinds.ParseQualified(d.Kind); err != nil {
		return fmt.Errorf("kind: %w", err)
	}
	for _, needed := range d.Kinds {
		if _, err := kinds.ParseQualified(needed); err != nil {
			return fmt.Errorf("kinds: %w", err)
		}
	}
	judges := overrides.Judges{Row: readiness.Settings{ReadyName: "`ready`", FailedName: "`failed`"}}
	if _, err := judges.For(d.Options, false); err != nil {
		return err
	}
	sample := d.For(manifest.Ref{Name: "name", Namespace: "namespace"})
	for _, namespace := range sample.PodNamespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("pod_namespaces: %q cannot name a namespace; only {name} and {namespace} are filled in", namespace)
		}
	}
	if err := pods.CheckSelectors(sample.Selectors); err != nil {
		return fmt.Errorf("extra_pod_selectors: %w; only {name} and {namespace} are filled in", err)
	}
	if err := pods.CheckSelectors(sample.IgnorePods); err != nil {
		return fmt.Errorf("ignore_pods: %w; only {name} and {namespace} are filled in", err)
	}
	return nil
}

// For fills in {name} and {namespace}. The expressions stay as they are: they can read both, and in jq the braces mean something else.
func (d Declaration) For(ref manifest.Ref) Declaration {
	fill := strings.NewReplacer("{name}", ref.Name, "{namespace}", ref.Namespace).Replace
	fillAll := func(selectors []labels.Set) (filled []labels.Set) {
		for _, selector := range selectors {
			set := labels.Set{}
			for key, value := range selector {
				set[fill(key)] = fill(value)
			}
			filled = append(filled, set)
		}
		return filled
	}
	d.Selectors = fillAll(d.Selectors)
	d.IgnorePods = fillAll(d.IgnorePods)
	d.PodNamespaces = slices.Clone(d.PodNamespaces)
	for i, namespace := range d.PodNamespaces {
		d.PodNamespaces[i] = fill(namespace)
	}
	return d
}

// mayBeAbout goes by the group, since only a cluster knows all the names of a kind.
func (d Declaration) mayBeAbout(name kinds.Name) bool {
	own, _ := kinds.Parse(d.Kind) // it has been validated
	return name.AnyGroup || name.Group == own.Group
}

// IsAbout takes the kind or its plural, in any letter case.
func (d Declaration) IsAbout(kind kinds.Kind) bool {
	own, _ := kinds.Parse(d.Kind) // it has been validated
	return own.Group == kind.Group && (strings.EqualFold(own.Kind, kind.Kind) || strings.EqualFold(own.Kind, kind.Plural))
}

// Conflict names an argument to which two declarations of one kind give different values, or nothing. Lists add up, and never conflict.
func (d Declaration) Conflict(other Declaration) string {
	own, _ := kinds.Parse(d.Kind) // both have been validated
	theirs, _ := kinds.Parse(other.Kind)
	switch {
	case own.Group != theirs.Group || !overrides.SameKind(own.Kind, theirs.Kind):
	case differ(d.Ready, other.Ready):
		return "ready"
	case differ(d.Failed, other.Failed):
		return "failed"
	case differ(d.Wait, other.Wait):
		return "wait"
	case differ(d.CheckGeneration, other.CheckGeneration):
		return "check_generation"
	}
	return ""
}

func differ[T comparable](a, b *T) bool { return a != nil && b != nil && *a != *b }

// Set is the declarations of a project.
type Set []Declaration

// Of merges those of one kind.
func (s Set) Of(kind kinds.Kind) (merged Declaration) {
	for _, d := range s {
		if d.IsAbout(kind) {
			merged.Options = merged.Or(d.Options)
			merged.Selectors = append(merged.Selectors, d.Selectors...)
			merged.PodNamespaces = append(merged.PodNamespaces, d.PodNamespaces...)
			merged.IgnorePods = append(merged.IgnorePods, d.IgnorePods...)
			merged.Kinds = append(merged.Kinds, d.Kinds...)
		}
	}
	return merged
}

// Needs returns the kinds that have to be served before an object of one is applied.
func (s Set) Needs(kind kinds.Kind) (needed []kinds.Name) {
	for _, text := range s.Of(kind).Kinds {
		name, _ := kinds.Parse(text) // it has been validated
		needed = append(needed, name)
	}
	return needed
}

// Concerning returns those that may be about any of the names.
func (s Set) Concerning(names []kinds.Name) (some Set) {
	for _, d := range s {
		if slices.ContainsFunc(names, d.mayBeAbout) {
			some = append(some, d)
		}
	}
	return some
}
