package kubelet

import (
	"slices"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
)

// LogRule is a Logs document or, when it has no Namespace, a ClusterLogs.
type LogRule struct {
	Namespace, Name string
	Spec            v1alpha1.LogsSpec
}

// findLog returns the files that stand for a container's log, or nil. A pod's own rule excludes the cluster's.
func findLog(rules []LogRule, namespace, pod, container string) *v1alpha1.Log {
	for _, rule := range rules {
		if rule.Namespace == namespace && rule.Name == pod {
			return rule.entry(container)
		}
	}
	allows := func(list []string, name string) bool { return len(list) == 0 || slices.Contains(list, name) }
	for _, rule := range rules {
		selector := rule.Spec.Selector
		if rule.Namespace != "" || selector != nil && (!allows(selector.MatchNamespaces, namespace) || !allows(selector.MatchNames, pod)) {
			continue
		}
		if entry := rule.entry(container); entry != nil {
			return entry
		}
	}
	return nil
}

func (r LogRule) entry(container string) (fallback *v1alpha1.Log) {
	for _, entry := range r.Spec.Logs {
		if slices.Contains(entry.Containers, container) {
			return &entry
		}
		if len(entry.Containers) == 0 && fallback == nil {
			fallback = &entry
		}
	}
	return fallback
}
