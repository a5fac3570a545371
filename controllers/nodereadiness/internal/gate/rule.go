// Package gate decides which taints and annotations readiness rules give a node. It reads no cluster.
package gate

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
)

// The annotations on a node. Each ends in a rule's UID.
const (
	// markPrefix says that a rule holds a taint, as key:effect.
	markPrefix = v1alpha1.TaintPrefix + "managed-"
	// completedPrefix says that a bootstrap-only rule has let the node go. Older ones end in the rule's name.
	completedPrefix = v1alpha1.TaintPrefix + "bootstrap-completed-"
)

// Rule is a rule with its selector parsed.
type Rule struct {
	*v1alpha1.NodeReadinessRule
	// SelectorError is why the rule matches nothing.
	SelectorError error
	selector      labels.Selector
}

// Compile keeps pointers into rules.
func Compile(rules []v1alpha1.NodeReadinessRule) []Rule {
	compiled := make([]Rule, len(rules))
	for i := range rules {
		selector, err := metav1.LabelSelectorAsSelector(&rules[i].Spec.NodeSelector)
		if err != nil || selector.Empty() {
			selector = labels.Nothing()
		}
		compiled[i] = Rule{&rules[i], steady(err, &rules[i].Spec.NodeSelector), selector}
	}
	slices.SortFunc(compiled, func(a, b Rule) int { return cmp.Compare(a.Name, b.Name) })
	return compiled
}

// steady names the same fault every time. The parser's error follows the order of a map, and would keep a status changing.
func steady(err error, selector *metav1.LabelSelector) error {
	if err == nil {
		return nil
	}
	faults := validation.ValidateLabelSelector(selector, validation.LabelSelectorValidationOptions{}, field.NewPath("spec", "nodeSelector"))
	if len(faults) == 0 {
		return err
	}
	return slices.MinFunc(faults, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
}

// Matches reports whether the rule selects a node.
func (r Rule) Matches(node *corev1.Node) bool { return r.selector.Matches(labels.Set(node.Labels)) }

// Deleting reports whether the rule is on its way out.
func (r Rule) Deleting() bool { return r.DeletionTimestamp != nil }

// Bootstrap reports whether the rule lets a node go for good.
func (r Rule) Bootstrap() bool { return r.Spec.EnforcementMode == v1alpha1.BootstrapOnly }

// Completed reports whether it has let this one go.
func (r Rule) Completed(node *corev1.Node) bool {
	return r.Bootstrap() && (metav1.HasAnnotation(node.ObjectMeta, r.completedKey()) || metav1.HasAnnotation(node.ObjectMeta, completedPrefix+r.Name))
}

// Governs reports whether the node's conditions decide its taint, or would but for a dry run.
func (r Rule) Governs(node *corev1.Node) bool {
	return !r.Deleting() && r.Matches(node) && !r.Completed(node)
}

// Tainted reports whether the node has the rule's taint, with any value.
func (r Rule) Tainted(node *corev1.Node) bool { return r.identity().on(node) }

// HasAnnotated reports whether a node has one of the annotations that go with the rule.
func (r Rule) HasAnnotated(node metav1.ObjectMeta) bool {
	return metav1.HasAnnotation(node, r.markKey()) || metav1.HasAnnotation(node, r.completedKey())
}

func (r Rule) markKey() string      { return markPrefix + string(r.UID) }
func (r Rule) completedKey() string { return completedPrefix + string(r.UID) }
func (r Rule) identity() identity {
	return identity(r.Spec.Taint.Key + ":" + string(r.Spec.Taint.Effect))
}

// identity is a taint's key and effect, as a mark holds them.
type identity string

func identityOf(taint corev1.Taint) identity { return identity(taint.Key + ":" + string(taint.Effect)) }

func (id identity) on(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return identityOf(taint) == id })
}

// Evaluation is how a node's conditions compare with a rule's.
type Evaluation struct {
	Results   []v1alpha1.ConditionResult
	Satisfied bool
	Unmet     []string
	// Lacking is set if the node does not have one of the conditions at all.
	Lacking bool
	// LastTransition is the latest among the conditions that it has.
	LastTransition metav1.Time
}

// Evaluate pays no heed to the selector, or to how old a heartbeat is.
func (r Rule) Evaluate(node *corev1.Node) Evaluation {
	var e Evaluation
	for _, required := range r.Spec.Conditions {
		required.DefaultStatus = cmp.Or(required.DefaultStatus, corev1.ConditionUnknown)
		result := v1alpha1.ConditionResult{Requirement: required, CurrentStatus: corev1.ConditionUnknown}
		counts := required.DefaultStatus
		if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return string(c.Type) == required.Type }); i < 0 {
			e.Lacking = true
		} else {
			found := node.Status.Conditions[i]
			result.CurrentStatus, counts = found.Status, found.Status
			if found.LastTransitionTime.After(e.LastTransition.Time) {
				e.LastTransition = found.LastTransitionTime
			}
		}
		e.Results = append(e.Results, result)
		if counts != required.RequiredStatus {
			e.Unmet = append(e.Unmet, required.Type)
		}
	}
	met := len(e.Results) - len(e.Unmet)
	e.Satisfied = met > 0 && (len(e.Unmet) == 0 || r.Spec.ConditionPolicy == v1alpha1.AnyOf)
	return e
}
