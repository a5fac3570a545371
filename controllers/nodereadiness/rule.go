package nodereadiness

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gate"
)

// +kubebuilder:rbac:groups=readiness.node.x-k8s.io,resources=nodereadinessrules,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=readiness.node.x-k8s.io,resources=nodereadinessrules/status,verbs=update

type ruleReconciler struct {
	*shared
	// warned holds, by a rule's name, the warnings that it has had.
	warned sync.Map
}

type warning struct {
	about           types.UID
	reason, message string
}

func (r *ruleReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	rules, err := listRules(ctx, r.client)
	if err != nil {
		return reconcile.Result{}, err
	}
	r.metrics.rules.Set(float64(len(rules)))
	at := slices.IndexFunc(rules, func(rule gate.Rule) bool { return rule.Name == request.Name })
	if at < 0 || rules[at].Deleting() && !controllerutil.ContainsFinalizer(rules[at], v1alpha1.Finalizer) {
		r.passes.await()
		r.metrics.forget(request.Name)
		r.warned.Delete(request.Name)
		return reconcile.Result{}, nil
	}
	rule := rules[at]
	if !controllerutil.ContainsFinalizer(rule, v1alpha1.Finalizer) {
		return reconcile.Result{}, r.editFinalizers(ctx, rule, controllerutil.AddFinalizer)
	}
	var nodes corev1.NodeList
	// A patch in flight is not waited for, or one slow node would hold up every status. Its node counts as pending.
	if err := r.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency); err != nil {
		return reconcile.Result{}, err
	}
	if rule.Deleting() && !slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return rule.HasAnnotated(node.ObjectMeta) }) {
		return reconcile.Result{}, r.finalize(ctx, rule)
	}
	r.warn(ctx, rule, rules)
	report := newReport(rule, rules, nodes.Items, r.passes.failures(), time.Now())
	r.metrics.record(rule, report)
	if equality.Semantic.DeepEqual(report.status, rule.Status) {
		return reconcile.Result{}, nil
	}
	reported := rule.DeepCopy()
	reported.Status = report.status
	return reconcile.Result{}, client.IgnoreNotFound(r.client.Status().Update(ctx, reported))
}

// finalize asks the API server, as the cache does not know of a patch whose answer was lost.
func (r *ruleReconciler) finalize(ctx context.Context, rule gate.Rule) error {
	r.passes.await()
	var nodes metav1.PartialObjectMetadataList
	nodes.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NodeList"))
	if err := r.live.List(ctx, &nodes); err != nil {
		return fmt.Errorf("checking that no node is left with the rule's taint: %w", err)
	}
	if slices.ContainsFunc(nodes.Items, func(node metav1.PartialObjectMetadata) bool { return rule.HasAnnotated(node.ObjectMeta) }) {
		return nil // that node's events bring the rule back here
	}
	r.metrics.forget(rule.Name)
	return r.editFinalizers(ctx, rule, controllerutil.RemoveFinalizer)
}

func (r *ruleReconciler) editFinalizers(ctx context.Context, rule gate.Rule, edit func(client.Object, string) bool) error {
	edited := rule.DeepCopy()
	edit(edited, v1alpha1.Finalizer)
	return client.IgnoreNotFound(r.client.Patch(ctx, edited, reconciling.PatchFrom(rule.NodeReadinessRule)))
}

// warn gives each warning once for as long as it holds and this process lives.
func (r *ruleReconciler) warn(ctx context.Context, rule gate.Rule, rules []gate.Rule) {
	current := sets.New[warning]()
	if rule.SelectorError != nil {
		current.Insert(warning{rule.UID, reasonInvalidSelector, invalidSelector(rule)})
	}
	if rule.Spec.Taint.Effect == corev1.TaintEffectNoExecute {
		current.Insert(warning{rule.UID, "NoExecuteTaint", "the effect NoExecute evicts running pods from every node that does not meet the conditions"})
	}
	for _, other := range rules {
		if other.UID != rule.UID && !other.Deleting() && gate.Conflict(rule, other) {
			current.Insert(warning{rule.UID, "RuleConflict", fmt.Sprintf("rule %s has the same taint and can match the same nodes; the taint stays while either holds it", other.Name)})
		}
	}
	stored, _ := r.warned.Swap(rule.Name, current)
	before, _ := stored.(sets.Set[warning])
	for w := range current.Difference(before) {
		reconciling.Warn(ctx, r.events, rule.NodeReadinessRule, w.reason, w.message)
	}
}
