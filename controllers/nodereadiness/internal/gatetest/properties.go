package gatetest

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
)

// Nothing here calls package gate, so that the two can disagree.
const (
	markPrefix      = "readiness.k8s.io/managed-"
	completedPrefix = "readiness.k8s.io/bootstrap-completed-"
)

// UnrelatedTaints are taints that no drawn rule has, though some are much like theirs.
const UnrelatedTaints = "+example.com/gate=mine +gate:NoExecute +unruled"

// DrawRule draws from so few taints, labels and conditions that rules often overlap.
func DrawRule(t *rapid.T, name string) v1alpha1.NodeReadinessRule {
	for _, choices := range [][]string{
		{"A=True", "B=False", "A=True B=True", "anyOf A=True B=True", "A=True?True", "bootstrap A=True", "bootstrap A=True B=False"},
		{"+gate", "+gate=pending", "+gate:PreferNoSchedule", "+gpu"},
		{"pool=a", "pool=a", "pool=b"},
		{"", "", "", "dry"},
	} {
		name += " " + rapid.SampledFrom(choices).Draw(t, "word")
	}
	return Rule(name + " new")
}

// DrawEdit draws a change of condition or label, for Edit.
func DrawEdit(t *rapid.T) string {
	return rapid.SampledFrom(strings.Fields("A=True A=False A= B=True B=False B=Unknown pool=a pool=b")).Draw(t, "edit")
}

// Verdicts reports whether one of rules holds a taint on a node, and whether one is satisfied to let it go.
func Verdicts(rules []v1alpha1.NodeReadinessRule, node *corev1.Node, taint corev1.Taint) (held, opened bool) {
	for _, rule := range rules {
		spec := rule.Spec
		if spec.DryRun || rule.DeletionTimestamp != nil || spec.Taint.Key != taint.Key || spec.Taint.Effect != taint.Effect ||
			spec.NodeSelector.MatchLabels["pool"] != node.Labels["pool"] || metav1.HasAnnotation(node.ObjectMeta, completedPrefix+string(rule.UID)) {
			continue
		}
		var met []bool
		for _, required := range spec.Conditions {
			status := cmp.Or(required.DefaultStatus, corev1.ConditionUnknown)
			for _, condition := range node.Status.Conditions {
				if string(condition.Type) == required.Type {
					status = condition.Status
				}
			}
			met = append(met, status == required.RequiredStatus)
		}
		satisfied := !slices.Contains(met, false) || spec.ConditionPolicy == v1alpha1.AnyOf && slices.Contains(met, true)
		held = held || !satisfied
		opened = opened || satisfied
	}
	return held, opened
}

// HasTaint goes by key and effect.
func HasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
}

// Ruled returns the taints that drawn rules can have.
func Ruled() []corev1.Taint { return Node("", "+gate +gate:PreferNoSchedule +gpu").Spec.Taints }

// ChangeFaults judges one write to a node that began with UnrelatedTaints.
func ChangeFaults(rules []v1alpha1.NodeReadinessRule, before, after *corev1.Node) (faults []string) {
	for _, taint := range Node("", UnrelatedTaints).Spec.Taints {
		if !slices.Contains(after.Spec.Taints, taint) {
			faults = append(faults, "touched "+taint.ToString())
		}
	}
	for _, taint := range Ruled() {
		if held, _ := Verdicts(rules, before, taint); held && HasTaint(before, taint) && !HasTaint(after, taint) {
			faults = append(faults, "dropped while held: "+taint.ToString())
		}
	}
	return faults
}

// RestFaults judges a node that the controller has done with. unclaimed are the taints that somebody added and no rule has held since.
func RestFaults(rules []v1alpha1.NodeReadinessRule, node *corev1.Node, unclaimed *corev1.Node) (faults []string) {
	for _, taint := range Ruled() {
		held, opened := Verdicts(rules, node, taint)
		frozen := slices.ContainsFunc(rules, func(rule v1alpha1.NodeReadinessRule) bool {
			return rule.Spec.DryRun && rule.DeletionTimestamp == nil && node.Annotations[markPrefix+string(rule.UID)] == taint.ToString()
		})
		switch present := HasTaint(node, taint); {
		case held && !present:
			faults = append(faults, "missing "+taint.ToString())
		case present && !held && (opened || !frozen && !HasTaint(unclaimed, taint)):
			faults = append(faults, "stranded "+taint.ToString())
		}
	}
	for key := range node.Annotations {
		if uid, isMark := strings.CutPrefix(key, markPrefix); isMark &&
			!slices.ContainsFunc(rules, func(rule v1alpha1.NodeReadinessRule) bool {
				return string(rule.UID) == uid && rule.DeletionTimestamp == nil
			}) {
			faults = append(faults, "stranded "+key)
		}
	}
	return faults
}
