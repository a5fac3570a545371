// Package gatetest gives tests a short way to write rules and nodes, and the properties that any run must have.
package gatetest

import (
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
)

// Rule reads words such as "net A=True B=False?True pool=b +gpu:NoExecute bootstrap". The first is the name, and "uid-" before it the UID.
// Conditions, labels and taints are as in Edit, with a default status after "?". Those left out are A=True, pool=a and +gate.
// The other words are bootstrap, anyOf, dry, deleting, and new, for a rule without its finalizer.
func Rule(text string) v1alpha1.NodeReadinessRule {
	words := strings.Fields(text)
	rule := v1alpha1.NodeReadinessRule{
		ObjectMeta: metav1.ObjectMeta{Name: words[0], UID: types.UID("uid-" + words[0]), Generation: 1, Finalizers: []string{v1alpha1.Finalizer}},
		Spec:       v1alpha1.RuleSpec{EnforcementMode: v1alpha1.Continuous},
	}
	spec := &rule.Spec
	for _, word := range append([]string{"pool=a", "+gate"}, words[1:]...) {
		switch key, value, _ := strings.Cut(word, "="); {
		case word == "bootstrap":
			spec.EnforcementMode = v1alpha1.BootstrapOnly
		case word == "anyOf":
			spec.ConditionPolicy = v1alpha1.AnyOf
		case word == "dry":
			spec.DryRun = true
		case word == "deleting":
			rule.DeletionTimestamp = &metav1.Time{}
		case word == "new":
			rule.Finalizers = nil
		case word[0] == '+':
			taint := parseTaint(word[1:])
			spec.Taint = v1alpha1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}
		case unicode.IsUpper(rune(word[0])):
			required, fallback, _ := strings.Cut(value, "?")
			spec.Conditions = append(spec.Conditions, v1alpha1.Requirement{
				Type: key, RequiredStatus: corev1.ConditionStatus(required), DefaultStatus: corev1.ConditionStatus(fallback),
			})
		default:
			spec.NodeSelector.MatchLabels = map[string]string{key: value}
		}
	}
	if spec.Conditions == nil {
		spec.Conditions = []v1alpha1.Requirement{{Type: "A", RequiredStatus: corev1.ConditionTrue}}
	}
	return rule
}

// Rules reads rules that have semicolons between them.
func Rules(text string) (rules []v1alpha1.NodeReadinessRule) {
	for _, one := range strings.FieldsFunc(text, func(r rune) bool { return r == ';' }) {
		rules = append(rules, Rule(one))
	}
	return rules
}

// Node returns a node that has the label pool=a, edited.
func Node(name, edits string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": "a"}}}
	Edit(node, edits)
	return node
}

// Edit changes a node by words:
//
//	A=True  A=              set and remove a condition, whose type starts with a capital
//	pool=b                  set a label
//	+gate=value:NoExecute   add a taint; readiness.k8s.io/ and NoSchedule go without saying
//	-gate                   remove it
//	marked:net=gate         the mark of the rule net
//	done:uid-net            its completion
func Edit(node *corev1.Node, edits string) {
	for word := range strings.FieldsSeq(edits) {
		key, value, _ := strings.Cut(word, "=")
		switch kind, rule, _ := strings.Cut(key, ":"); {
		case word[0] == '+' || word[0] == '-':
			taint := parseTaint(word[1:])
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
			if word[0] == '+' {
				node.Spec.Taints = append(node.Spec.Taints, taint)
			}
		case kind == "marked":
			taint := parseTaint(value)
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, markPrefix+"uid-"+rule, taint.ToString())
		case kind == "done":
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, completedPrefix+rule, `{"rule-name":"`+strings.TrimPrefix(rule, "uid-")+`"}`)
		case unicode.IsUpper(rune(word[0])):
			condition := corev1.NodeCondition{Type: corev1.NodeConditionType(key), Status: corev1.ConditionStatus(value), LastTransitionTime: metav1.Now()}
			node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(other corev1.NodeCondition) bool { return other.Type == condition.Type })
			if value != "" {
				node.Status.Conditions = append(node.Status.Conditions, condition)
			}
		default:
			node.Labels[key] = value
		}
	}
}

func parseTaint(text string) corev1.Taint {
	text, effect, hasEffect := strings.Cut(text, ":")
	if !hasEffect {
		effect = "NoSchedule"
	}
	key, value, _ := strings.Cut(text, "=")
	if !strings.Contains(key, "/") {
		key = v1alpha1.TaintPrefix + key
	}
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
}
