package gate_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gate"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gatetest"
	"github.com/crdlink/crdlink/internal/testenv"
)

// history is one node under changing rules. Any number of changes may pass between two decisions, as when the controller is down.
type history struct {
	rules []v1alpha1.NodeReadinessRule
	node  *corev1.Node
	// unclaimed has the taints that were added by hand, and that no rule has held since.
	unclaimed *corev1.Node
	created   int
}

func TestNoTaintIsStrandedDroppedOrDisturbed(t *testing.T) {
	testenv.CostlyProperty(t, 3000, func(t *rapid.T) {
		h := &history{node: gatetest.Node("n", gatetest.UnrelatedTaints), unclaimed: gatetest.Node("n", "")}
		t.Repeat(map[string]func(*rapid.T){
			"create": h.create, "change a rule": h.changeRule, "taint by hand": h.taintByHand, "settle": h.settle,
			"decide":      func(t *rapid.T) { h.decide(t) },
			"edit a node": func(t *rapid.T) { gatetest.Edit(h.node, gatetest.DrawEdit(t)) },
		})
		h.settle(t)
		for i := range h.rules {
			h.rules[i].DeletionTimestamp = &metav1.Time{}
		}
		h.settle(t)
	})
}

func (h *history) create(t *rapid.T) {
	h.created++
	h.rules = append(h.rules, gatetest.DrawRule(t, fmt.Sprint(rapid.SampledFrom([]string{"a", "z"}).Draw(t, "name"), h.created)))
}

func (h *history) changeRule(t *rapid.T) {
	if len(h.rules) == 0 {
		t.Skip("no rules")
	}
	i := rapid.IntRange(0, len(h.rules)-1).Draw(t, "rule")
	switch rule := &h.rules[i]; rapid.SampledFrom([]string{"dry run", "finalizer", "delete", "strip", "vanish"}).Draw(t, "change") {
	case "dry run":
		rule.Spec.DryRun = !rule.Spec.DryRun
	case "finalizer":
		rule.Finalizers = []string{v1alpha1.Finalizer}
	case "delete":
		rule.DeletionTimestamp = &metav1.Time{}
	case "strip":
		rule.Finalizers = nil
	case "vanish":
		h.rules = slices.Delete(h.rules, i, i+1)
	}
}

func (h *history) taintByHand(t *rapid.T) {
	edit := rapid.SampledFrom([]string{"+gate", "-gate", "+gpu=mine", "-gpu"}).Draw(t, "edit")
	gatetest.Edit(h.node, edit)
	gatetest.Edit(h.unclaimed, edit)
}

func (h *history) decide(t *rapid.T) (changed bool) {
	decision := gate.Decide(gate.Compile(h.rules), h.node, now)
	before := h.node.DeepCopy()
	if len(decision.Actions) > 0 {
		h.node.Spec.Taints, h.node.Annotations = decision.Taints, decision.Annotations
	}
	require.Empty(t, gatetest.ChangeFaults(h.rules, before, h.node))
	active := slices.DeleteFunc(slices.Clone(h.rules), func(rule v1alpha1.NodeReadinessRule) bool { return rule.Finalizers == nil })
	h.unclaimed.Spec.Taints = slices.DeleteFunc(h.unclaimed.Spec.Taints, func(taint corev1.Taint) bool {
		held, _ := gatetest.Verdicts(active, before, taint)
		return held || !gatetest.HasTaint(h.node, taint)
	})
	return len(decision.Actions) > 0
}

func (h *history) settle(t *rapid.T) {
	for i := range h.rules {
		h.rules[i].Finalizers = []string{v1alpha1.Finalizer}
	}
	h.decide(t)
	require.Empty(t, gatetest.RestFaults(h.rules, h.node, h.unclaimed))
	require.False(t, h.decide(t), "one patch was not enough")
}
