package nodereadiness

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gate"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch

type nodeReconciler struct{ *shared }

func (r *nodeReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	defer r.passes.begin()()
	node := &corev1.Node{}
	err := r.client.Get(ctx, request.NamespacedName, node)
	if err == nil {
		err = r.enforce(ctx, node)
	}
	err = client.IgnoreNotFound(err)
	if !apierrors.IsConflict(err) {
		r.passes.record(request.Name, err)
	}
	return reconcile.Result{}, err
}

func (r *nodeReconciler) enforce(ctx context.Context, node *corev1.Node) error {
	// A rule's status can be large, and a write of it is nothing to wait for.
	rules, err := listRules(ctx, r.client, client.DisableReadYourWritesConsistency)
	if err == nil && len(gate.OrphanedMarks(rules, node)) > 0 {
		// Another process may have marked the node for a rule that this cache has yet to see.
		rules, err = listRules(ctx, r.live)
	}
	if err != nil {
		return fmt.Errorf("listing the rules: %v", err) //nolint:errorlint // a NotFound here must not pass for the node's
	}
	r.metrics.evaluate(rules, node)
	decision := gate.Decide(rules, node, time.Now())
	if len(decision.Actions) == 0 {
		return nil
	}
	wanted := node.DeepCopy()
	wanted.Spec.Taints, wanted.Annotations = decision.Taints, decision.Annotations
	err = r.client.Patch(ctx, wanted, reconciling.PatchFrom(node))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return err
	} else if err != nil {
		r.metrics.countFailure(decision)
		return fmt.Errorf("changing the node's taints: %w", err)
	}
	for _, taken := range decision.Actions {
		r.metrics.countAction(taken, node)
		r.announce(ctx, node, taken)
	}
	return nil
}

func (r *nodeReconciler) announce(ctx context.Context, node *corev1.Node, taken gate.RuleAction) {
	verb, announced := map[gate.Action]string{gate.TaintAdded: "Added", gate.TaintAdopted: "Adopted", gate.TaintRemoved: "Removed"}[taken.Action]
	if !announced {
		return
	}
	var related runtime.Object
	message := fmt.Sprintf("%s the taint %s, whose rule no longer exists", verb, taken.Taint)
	if taken.Rule != nil {
		related = taken.Rule.NodeReadinessRule
		message = fmt.Sprintf("%s the taint %s for rule %s", verb, taken.Taint, taken.Rule.Name)
	}
	logr.FromContextOrDiscard(ctx).Info(message)
	r.events.Eventf(node, related, corev1.EventTypeNormal, string(taken.Action), "Enforce", "%s", message)
}
