package nodereadiness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gate"
)

const (
	reasonInvalidSelector = "InvalidSelector"
	reasonEvaluationError = "EvaluationError"

	maxListed         = 5000
	maxFailureMessage = 10240
	// maxListBytes bounds each list too, as 5,000 long entries would not fit in an object.
	maxListBytes = 1 << 20
)

// report is how the nodes stand under one rule.
type report struct {
	status v1alpha1.RuleStatus
	// These count the nodes that match. A pending one has a patch coming.
	matching, pending, tainted, satisfied int

	rule gate.Rule
	now  metav1.Time
}

func newReport(rule gate.Rule, rules []gate.Rule, nodes []corev1.Node, failures map[string]error, now time.Time) *report {
	r := &report{rule: rule, now: metav1.NewTime(now.Truncate(time.Second))}
	r.status = v1alpha1.RuleStatus{ObservedGeneration: rule.Generation, Conditions: slices.Clone(rule.Status.Conditions)}
	slices.SortFunc(nodes, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	if rule.Spec.DryRun && !rule.Deleting() {
		r.dryRun(rules, nodes)
	} else {
		for i := range nodes {
			r.add(&nodes[i], rules, failures[nodes[i].Name])
		}
	}
	ready := r.readyCondition()
	ready.Type = v1alpha1.ConditionReady
	ready.ObservedGeneration = rule.Generation
	meta.SetStatusCondition(&r.status.Conditions, ready)
	r.status.AppliedNodes = capped(r.status.AppliedNodes, maxListBytes/4)
	r.status.NodeEvaluations = capped(r.status.NodeEvaluations, maxListBytes)
	r.status.FailedNodes = capped(r.status.FailedNodes, maxListBytes/8)
	return r
}

func capped[T any](list []T, budget int) []T {
	for i, item := range list {
		text, _ := json.Marshal(item) // plain fields
		budget -= len(text) + len(",")
		if budget < 0 || i == maxListed {
			return list[:i]
		}
	}
	return list
}

// entry finds a node in a list of the last status.
func entry[T any](list []T, node string, name func(T) string) (found T, ok bool) {
	if i, ok := slices.BinarySearchFunc(list, node, func(item T, node string) int { return cmp.Compare(name(item), node) }); ok {
		return list[i], true
	}
	return found, false
}

func (r *report) add(node *corev1.Node, rules []gate.Rule, failure error) {
	matches := r.rule.Matches(node)
	if !matches && !r.rule.HasAnnotated(node.ObjectMeta) {
		return
	}
	pending := gate.Decide(rules, node, r.now.Time).Concerns(r.rule)
	failed := pending && r.addFailure(node.Name, failure)
	if !matches {
		return
	}
	evaluation := r.rule.Evaluate(node)
	r.matching++
	r.pending += count(pending)
	r.tainted += count(r.rule.Tainted(node))
	r.satisfied += count(evaluation.Satisfied || r.rule.Completed(node))
	if !failed {
		r.addEvaluation(node, evaluation, pending)
	}
}

func (r *report) addEvaluation(node *corev1.Node, evaluation gate.Evaluation, pending bool) {
	current := v1alpha1.NodeEvaluation{NodeName: node.Name, TaintStatus: v1alpha1.Absent, LastEvaluationTime: r.now, ConditionResults: evaluation.Results}
	if r.rule.Tainted(node) {
		current.TaintStatus = v1alpha1.Present
	}
	last, known := entry(r.rule.Status.NodeEvaluations, node.Name, func(e v1alpha1.NodeEvaluation) string { return e.NodeName })
	if pending && !known {
		return
	}
	unchanged := known && last.TaintStatus == current.TaintStatus && slices.Equal(last.ConditionResults, current.ConditionResults)
	// An entry tells of the node after our action, so one that awaits it stays as it was.
	if pending || unchanged {
		current = last
	}
	r.status.AppliedNodes = append(r.status.AppliedNodes, node.Name)
	r.status.NodeEvaluations = append(r.status.NodeEvaluations, current)
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// addFailure keeps an earlier process's entry until this one has tried for itself.
func (r *report) addFailure(node string, failure error) (added bool) {
	last, known := entry(r.rule.Status.FailedNodes, node, func(f v1alpha1.NodeFailure) string { return f.NodeName })
	if failure != nil {
		if message := reconciling.Clip(failure.Error(), maxFailureMessage); message != last.Message {
			last = v1alpha1.NodeFailure{NodeName: node, Reason: reasonEvaluationError, Message: message, LastEvaluationTime: r.now}
		}
	} else if !known {
		return false
	}
	r.status.FailedNodes = append(r.status.FailedNodes, last)
	return true
}

// dryRun decides each node as if the rule were enforced.
func (r *report) dryRun(rules []gate.Rule, nodes []corev1.Node) {
	rules = slices.Clone(rules)
	enforced := &rules[slices.IndexFunc(rules, func(other gate.Rule) bool { return other.UID == r.rule.UID })]
	enforced.NodeReadinessRule = &v1alpha1.NodeReadinessRule{ObjectMeta: r.rule.ObjectMeta, Spec: r.rule.Spec}
	enforced.Spec.DryRun = false

	results := &v1alpha1.DryRunResults{}
	for i := range nodes {
		if r.rule.Matches(&nodes[i]) {
			results.AffectedNodes++
			results.RiskyOperations += int32(count(r.rule.Evaluate(&nodes[i]).Lacking))
		}
		// A node that no longer matches may still have a frozen taint to lose.
		for _, taken := range gate.Decide(rules, &nodes[i], r.now.Time).Actions {
			results.TaintsToAdd += int32(count(taken.Rule == enforced && taken.Action == gate.TaintAdded))
			results.TaintsToRemove += int32(count(taken.Rule == enforced && taken.Action == gate.TaintRemoved))
		}
	}
	results.Summary = fmt.Sprintf("would add %d taints and remove %d; %d of %d matching nodes lack a condition",
		results.TaintsToAdd, results.TaintsToRemove, results.RiskyOperations, results.AffectedNodes)
	r.status.DryRunResults = results
}

func invalidSelector(rule gate.Rule) string {
	return reconciling.Clip(fmt.Sprintf("the selector matches nothing; delete the rule and create it again, corrected: %v", rule.SelectorError), maxFailureMessage)
}

func (r *report) readyCondition() metav1.Condition {
	not := func(reason, message string) metav1.Condition {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: reason, Message: message}
	}
	last := meta.FindStatusCondition(r.rule.Status.Conditions, v1alpha1.ConditionReady)
	evaluatedBefore := last != nil && last.Status == metav1.ConditionTrue && last.ObservedGeneration == r.rule.Generation
	switch failed := r.status.FailedNodes; {
	case len(failed) > 0:
		return not(reasonEvaluationError, fmt.Sprintf("%d nodes cannot be changed; %s: %s", len(failed), failed[0].NodeName, failed[0].Message))
	case r.rule.Deleting():
		return not("Deleting", "its taints are being released")
	case r.rule.SelectorError != nil:
		return not(reasonInvalidSelector, invalidSelector(r.rule))
	case r.status.DryRunResults != nil:
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: "DryRun", Message: r.status.DryRunResults.Summary}
	case r.pending > 0 && !evaluatedBefore:
		return not("Evaluating", "some matching nodes have yet to be changed")
	}
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: "Evaluated", Message: fmt.Sprintf("%d of %d matching nodes are tainted", r.tainted, r.matching)}
}
