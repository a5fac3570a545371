// Package autoscale is the controller of HorizontalRunnerAutoscalers, and the receiver of their webhook.
package autoscale

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/runners/internal/access"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/controllers/runners/internal/webhook"
)

type autoscaler = v1alpha1.HorizontalRunnerAutoscaler

// Options are what the controller shares with the runners' other controllers.
type Options struct {
	Access *access.Access
	Clock  clock.PassiveClock
	// SyncPeriod is the time between two polls of an autoscaler's metrics.
	SyncPeriod time.Duration
	// ScaleDownDelay serves the autoscalers that give none.
	ScaleDownDelay time.Duration
	// CommonLabels are those that every pool's runners have.
	CommonLabels []string
	// RunnerSets opens once that kind can be read.
	RunnerSets reconciling.Gate
	// Metrics may be nil.
	Metrics prometheus.Registerer
	// WebhookListener takes GitHub's deliveries, which WebhookSecret signs. If it is nil, the webhook is off.
	WebhookListener net.Listener
	WebhookSecret   string
}

// Setup adds the controller, and the webhook if there is a listener, to mgr. They reach Kubernetes through c,
// and log to the logger in ctx.
func Setup(ctx context.Context, mgr manager.Manager, c cluster.Cluster, o Options) error {
	if o.WebhookListener != nil {
		if err := addWebhook(mgr, c, o, logr.FromContextOrDiscard(ctx).WithName("webhook")); err != nil {
			return err
		}
	}
	r := &reconciler{
		client: c.GetClient(), live: c.GetAPIReader(), events: c.GetEventRecorder("runner-autoscaler"), clock: o.Clock,
		webhookOn: o.WebhookListener != nil, targets: newTargets(c, o), defaultDelay: o.ScaleDownDelay,
		poller: &poller{cache: c.GetClient(), access: o.Access, clock: o.Clock, period: o.SyncPeriod, polls: map[client.ObjectKey]*pollState{}},
	}
	if o.Metrics != nil {
		if err := o.Metrics.Register(collector{c.GetCache(), r.poller}); err != nil {
			return err
		}
	}
	watch := func(kind client.Object, requests handler.EventHandler) source.Source {
		return source.Kind(c.GetCache(), kind, requests, predicate.GenerationChangedPredicate{})
	}
	// The poller comes first, as it must have started before any pass.
	return reconciling.Add(ctx, mgr, "autoscaler", r, r.poller,
		watch(&autoscaler{}, &handler.EnqueueRequestForObject{}),
		watch(&autoscaler{}, handler.EnqueueRequestsFromMapFunc(r.sharingTarget)),
		watch(&v1alpha1.RunnerDeployment{}, handler.EnqueueRequestsFromMapFunc(r.sharingTarget)),
		o.RunnerSets.Source(watch(&v1alpha1.RunnerSet{}, handler.EnqueueRequestsFromMapFunc(r.sharingTarget))))
}

// sharingTarget finds the autoscalers of a pool, or of an autoscaler's target.
func (r *reconciler) sharingTarget(ctx context.Context, obj client.Object) (requests []reconcile.Request) {
	var target targetRef
	if hra, ok := obj.(*autoscaler); ok {
		target = targetOf(hra)
	} else {
		target = targetRef{client.ObjectKeyFromObject(obj), plan.PoolOf(obj, nil).Kind}
	}
	var all v1alpha1.HorizontalRunnerAutoscalerList
	if err := r.client.List(ctx, &all, client.InNamespace(target.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Finding the autoscalers of a pool", "pool", target.ObjectKey)
	}
	for _, hra := range all.Items {
		if targetOf(&hra) == target {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&hra)})
		}
	}
	return requests
}

func addWebhook(mgr manager.Manager, c cluster.Cluster, o Options, logger logr.Logger) error {
	r := &receiver{
		client: c.GetClient(), live: c.GetAPIReader(), targets: newTargets(c, o), access: o.Access, clock: o.Clock, log: logger,
		unmatched: lru.New(maxUnmatched), waiting: map[client.ObjectKey][]*delivery{},
	}
	deliveries, err := webhook.Handler(o.WebhookSecret, r.receive, logger)
	if err != nil {
		return err
	}
	server := manager.Server{
		Name: "GitHub webhook", Listener: o.WebhookListener, ShutdownTimeout: ptr.To(10 * time.Second),
		Server: &http.Server{Handler: deliveries, ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute},
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if !c.GetCache().WaitForCacheSync(ctx) {
			return o.WebhookListener.Close()
		}
		if err := server.Start(ctx); err != nil {
			return fmt.Errorf("serving GitHub's webhook: %w", err)
		}
		return nil
	}))
}
