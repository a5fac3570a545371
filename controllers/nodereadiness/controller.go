// Package nodereadiness enforces NodeReadinessRules. One reconciler takes a node and weighs all rules on it;
// another takes a rule, for its finalizer and its status.
package nodereadiness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gate"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 rbac:roleName=crdlink paths=./... output:rbac:dir=../../config/deploy/nodereadiness

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// statusBatch is how long changes to nodes gather before a rule's status, which lists them all, is written.
const statusBatch = 500 * time.Millisecond

// Options are the controller's settings.
type Options struct {
	Metrics prometheus.Registerer
	// NodeStateMetrics adds the nodes_by_state gauge.
	NodeStateMetrics bool
	Version          string
}

// shared is what the two reconcilers have in common.
type shared struct {
	client  client.Client
	live    client.Reader
	events  events.EventRecorder
	metrics *metrics
	passes  *passes
}

// Setup adds the controller to a manager that is running, and returns once it has listed its objects.
// The manager's scheme must have the v1alpha1 types.
func Setup(ctx context.Context, mgr manager.Manager, o Options) error {
	node := &corev1.Node{}
	rule := &v1alpha1.NodeReadinessRule{}
	c, err := reconciling.StartCache(ctx, mgr, cache.Options{ByObject: map[client.Object]cache.ByObject{node: {Transform: slim}}}, node, rule)
	if err != nil {
		return fmt.Errorf("watching nodes and rules: %w", err)
	}
	s := &shared{
		client: c.GetClient(), live: c.GetAPIReader(), events: mgr.GetEventRecorder("node-readiness-controller"),
		metrics: newMetrics(o), passes: newPasses(),
	}
	nodeChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return differ(e.ObjectOld.(*corev1.Node), e.ObjectNew.(*corev1.Node)) }}
	ruleChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() || e.ObjectOld.GetUID() != e.ObjectNew.GetUID() ||
			!slices.Equal(e.ObjectOld.GetFinalizers(), e.ObjectNew.GetFinalizers())
	}}
	watch := func(kind client.Object, h handler.EventHandler, only ...predicate.Predicate) source.Source {
		return source.Kind(c.GetCache(), kind, h, only...)
	}
	itself := &handler.EnqueueRequestForObject{}
	everyNode := s.every(&corev1.NodeList{}, 0)
	everyRule := s.every(&v1alpha1.NodeReadinessRuleList{}, statusBatch)
	return errors.Join(
		reconciling.Add(ctx, mgr, "node", &nodeReconciler{s}, watch(node, itself, nodeChanged), watch(rule, everyNode, ruleChanged)),
		reconciling.Add(ctx, mgr, "nodereadinessrule", &ruleReconciler{shared: s},
			// A write of status comes back only with the next batch, or writes would follow one another while nodes change.
			watch(rule, itself, ruleChanged), watch(rule, everyRule), watch(node, everyRule, nodeChanged), source.Channel(s.passes.failed, everyRule)),
	)
}

// slim leaves out the bulk of a node, which no rule reads.
func slim(object any) (any, error) {
	if node, ok := object.(*corev1.Node); ok {
		node.ManagedFields = nil
		node.Status = corev1.NodeStatus{Conditions: node.Status.Conditions}
	}
	return object, nil
}

// differ is false for a heartbeat.
func differ(a, b *corev1.Node) bool {
	return a.UID != b.UID || !maps.Equal(a.Labels, b.Labels) || !maps.Equal(a.Annotations, b.Annotations) || !equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints) ||
		!slices.EqualFunc(a.Status.Conditions, b.Status.Conditions, func(a, b corev1.NodeCondition) bool { return a.Type == b.Type && a.Status == b.Status })
}

// every answers any event by asking, after a delay, for all objects of a kind.
func (s *shared) every(kind client.ObjectList, delay time.Duration) handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	add := func(ctx context.Context, q queue) {
		list := kind.DeepCopyObject().(client.ObjectList)
		// A cache that has synced does not fail a list.
		_ = s.client.List(ctx, list, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
		_ = meta.EachListItem(list, func(item runtime.Object) error {
			q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))}, delay)
			return nil
		})
	}
	return handler.Funcs{
		CreateFunc:  func(ctx context.Context, _ event.CreateEvent, q queue) { add(ctx, q) },
		UpdateFunc:  func(ctx context.Context, _ event.UpdateEvent, q queue) { add(ctx, q) },
		DeleteFunc:  func(ctx context.Context, _ event.DeleteEvent, q queue) { add(ctx, q) },
		GenericFunc: func(ctx context.Context, _ event.GenericEvent, q queue) { add(ctx, q) },
	}
}

// listRules returns the cache's own objects, which must not be changed.
func listRules(ctx context.Context, from client.Reader, options ...client.ListOption) ([]gate.Rule, error) {
	var list v1alpha1.NodeReadinessRuleList
	err := from.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...)
	return gate.Compile(list.Items), err
}
