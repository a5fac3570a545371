package gate

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
)

// Action is one thing that a decision does for a rule. The first three are the reasons of events on the node.
type Action string

// The actions.
const (
	TaintAdded   Action = "TaintAdded"
	TaintAdopted Action = "TaintAdopted"
	TaintRemoved Action = "TaintRemoved"
	Completed    Action = "Completed"
	// Tidied removes an annotation.
	Tidied Action = "Tidied"
)

// RuleAction is an action, and the rule for which it is taken. That is nil for a mark whose rule no longer exists.
type RuleAction struct {
	Action Action
	Rule   *Rule
	// Taint is its key:effect.
	Taint string
}

// Decision is a node's taints and annotations as they should be. Without actions, they are so already.
type Decision struct {
	Taints      []corev1.Taint
	Annotations map[string]string
	Actions     []RuleAction

	node *corev1.Node
}

// Concerns reports whether a rule waits for the decision: it has an action in it, or another rule's action changes its taint for it.
func (d Decision) Concerns(rule Rule) bool {
	return slices.ContainsFunc(d.Actions, func(taken RuleAction) bool {
		changesTaint := (taken.Action == TaintAdded || taken.Action == TaintRemoved) && identity(taken.Taint) == rule.identity()
		own := taken.Rule != nil && taken.Rule.UID == rule.UID
		return own || changesTaint && rule.Governs(d.node)
	})
}

type decider struct {
	Decision
	// held are the taints that an enforcing rule wants, and frozen those that a rule marked before it went to dry run.
	held, frozen sets.Set[identity]
	// promised are those that a rule will want once it has its finalizer.
	promised sets.Set[identity]
}

// Decide weighs all rules together, so that a taint which any of them holds never comes off in between.
func Decide(rules []Rule, node *corev1.Node, now time.Time) Decision {
	d := &decider{Decision: Decision{node: node}, held: sets.Set[identity]{}, frozen: sets.Set[identity]{}, promised: sets.Set[identity]{}}
	d.Taints = slices.Clone(node.Spec.Taints)
	d.Annotations = map[string]string{}
	maps.Copy(d.Annotations, node.Annotations)

	var satisfied, leaving []*Rule
	for i := range rules {
		switch rule := &rules[i]; {
		case rule.Spec.DryRun && !rule.Deleting():
			d.frozen.Insert(identity(d.Annotations[rule.markKey()]))
		case !rule.Governs(node):
			leaving = append(leaving, rule)
		case !slices.Contains(rule.Finalizers, v1alpha1.Finalizer):
			if !rule.Evaluate(node).Satisfied {
				d.promised.Insert(rule.identity())
			}
		case rule.Evaluate(node).Satisfied:
			satisfied = append(satisfied, rule)
		default:
			d.hold(rule, now)
		}
	}
	for _, rule := range satisfied {
		d.open(rule)
	}
	for _, rule := range leaving {
		d.release(rule.markKey(), rule)
		if rule.Deleting() {
			d.tidy(rule.completedKey(), rule)
		}
	}
	for _, key := range OrphanedMarks(rules, node) {
		d.release(key, nil)
	}
	return d.Decision
}

// OrphanedMarks returns the keys of the marks whose rules are not among rules.
func OrphanedMarks(rules []Rule, node *corev1.Node) (keys []string) {
	for key := range node.Annotations {
		if strings.HasPrefix(key, markPrefix) && !slices.ContainsFunc(rules, func(rule Rule) bool { return rule.markKey() == key }) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (d *decider) do(action Action, rule *Rule, id identity) {
	d.Actions = append(d.Actions, RuleAction{action, rule, string(id)})
}

func (d *decider) hold(rule *Rule, now time.Time) {
	id := rule.identity()
	wanted := rule.Spec.Taint
	switch {
	case !id.on(d.node) && !d.held.Has(id):
		taint := corev1.Taint{Key: wanted.Key, Value: wanted.Value, Effect: wanted.Effect}
		if taint.Effect == corev1.TaintEffectNoExecute {
			taint.TimeAdded = new(metav1.NewTime(now))
		}
		d.Taints = append(d.Taints, taint)
		d.do(TaintAdded, rule, id)
	case d.Annotations[rule.markKey()] != string(id):
		d.do(TaintAdopted, rule, id)
	}
	d.held.Insert(id)
	d.Annotations[rule.markKey()] = string(id)
}

// open takes a satisfied rule's taint off, whoever put it there.
func (d *decider) open(rule *Rule) {
	if d.promised.Has(rule.identity()) {
		return
	}
	d.untaint(rule.identity(), rule)
	d.tidy(rule.markKey(), rule)
	if rule.Bootstrap() {
		value, _ := json.Marshal(map[string]string{"rule-name": rule.Name}) // plain strings
		d.Annotations[rule.completedKey()] = string(value)
		d.do(Completed, rule, rule.identity())
	}
}

// release takes off only a taint that is marked.
func (d *decider) release(mark string, rule *Rule) {
	id := identity(d.Annotations[mark])
	if d.promised.Has(id) {
		return
	}
	// A kubelet can annotate its own node, and must not shed other taints that way.
	if strings.HasPrefix(string(id), v1alpha1.TaintPrefix) && !d.frozen.Has(id) {
		d.untaint(id, rule)
	}
	d.tidy(mark, rule)
}

func (d *decider) untaint(id identity, rule *Rule) {
	if i := slices.IndexFunc(d.Taints, func(taint corev1.Taint) bool { return identityOf(taint) == id }); i >= 0 && !d.held.Has(id) {
		d.Taints = slices.Delete(d.Taints, i, i+1)
		d.do(TaintRemoved, rule, id)
	}
}

func (d *decider) tidy(key string, rule *Rule) {
	if _, found := d.Annotations[key]; found {
		delete(d.Annotations, key)
		d.do(Tidied, rule, "")
	}
}
