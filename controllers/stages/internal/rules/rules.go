// Package rules holds what a simulated kubelet is told about logs, forwards, usage and metrics, and finds the rule for a request.
package rules

import (
	"slices"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/language"
)

// Each of the first three kinds has a twin, with Cluster before its name.
const (
	Logs          = "Logs"
	PortForward   = "PortForward"
	ResourceUsage = "ResourceUsage"
	Metric        = "Metric"

	cluster = "Cluster"
)

// Kinds lists all seven.
var Kinds = []string{Logs, cluster + Logs, PortForward, cluster + PortForward, ResourceUsage, cluster + ResourceUsage, Metric}

// Rule is one document.
type Rule struct {
	// Kind is without Cluster. Such a rule has no Namespace.
	Kind, Namespace, Name string
	Selector              v1alpha1.PodSelector
	Entries               []Entry
	// Page is a Metric's.
	Page     Page
	Warnings []string
}

// Entry has the fields of its rule's kind.
type Entry struct {
	// Keys holds containers' names, or ports. An entry without any serves the rest.
	Keys []string

	Log, PreviousLog File
	Target           string
	Usage            map[string]Amount
}

// Amount is Value, unless it has an Expression.
type Amount struct {
	Value      float64
	Expression *language.Measure
}

// Set is in order of precedence.
type Set []*Rule

// Find returns the entry for a container or a port of a pod, or nil.
func (s Set) Find(kind, namespace, pod, key string) *Entry {
	for _, rule := range s.For(kind, namespace, pod) {
		listing := slices.IndexFunc(rule.Entries, func(e Entry) bool { return slices.Contains(e.Keys, key) })
		if listing < 0 {
			listing = slices.IndexFunc(rule.Entries, func(e Entry) bool { return len(e.Keys) == 0 })
		}
		if listing >= 0 {
			return &rule.Entries[listing]
		}
	}
	return nil
}

// For returns the rules that are asked about a pod. One of its own shuts out the cluster's.
func (s Set) For(kind, namespace, pod string) (found Set) {
	allows := func(list []string, name string) bool { return len(list) == 0 || slices.Contains(list, name) }
	for _, rule := range s {
		switch {
		case rule.Kind != kind:
		case rule.Namespace == namespace && rule.Name == pod:
			return Set{rule}
		case rule.Namespace == "" && allows(rule.Selector.MatchNamespaces, namespace) && allows(rule.Selector.MatchNames, pod):
			found = append(found, rule)
		}
	}
	return found
}

// Shadows reports whether the set has a rule that would always be found before another.
func (s Set) Shadows(rule *Rule) bool {
	return slices.ContainsFunc(s, func(earlier *Rule) bool {
		samePod := rule.Namespace != "" && earlier.Namespace == rule.Namespace && earlier.Name == rule.Name
		samePath := rule.Kind == Metric && earlier.Page.Path == rule.Page.Path
		return earlier.Kind == rule.Kind && (samePod || samePath)
	})
}
