// Package runners runs self-hosted GitHub Actions runners. A pool, which is a RunnerDeployment or a RunnerSet, owns
// RunnerReplicaSets, which own Runners, each of which has one pod and one registration with GitHub.
package runners

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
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
	"github.com/crdlink/crdlink/controllers/runners/internal/autoscale"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
	"github.com/crdlink/crdlink/internal/runners/github"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 rbac:roleName=crdlink paths=./... output:rbac:dir=../../config/deploy/runners

// PodDefaults are the settings for runners' pods.
type PodDefaults = runnerpod.Defaults

// Options are the controllers' settings. APIURL, the images and URL in Pods, SyncPeriod and Clock are required.
type Options struct {
	// APIURL is where the controllers reach GitHub.
	APIURL string
	// Credentials serve the objects that name no Secret.
	Credentials github.Credentials
	Pods        PodDefaults
	// CommonLabels are added to the labels that a pool's runners register with.
	CommonLabels []string
	// Namespace is the only one watched. Empty means all.
	Namespace string
	// SyncPeriod is how often GitHub is polled.
	SyncPeriod time.Duration
	// ScaleDownDelay serves the autoscalers that give none.
	ScaleDownDelay time.Duration
	Clock          clock.PassiveClock
	// WebhookListener takes GitHub's workflow_job events, signed with WebhookSecret.
	WebhookListener net.Listener
	WebhookSecret   string
	Metrics         prometheus.Registerer
	// AwaitRunnerSets returns once that kind is served. The other kinds do not wait for it.
	AwaitRunnerSets func(context.Context) error
}

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// env is what the reconcilers share.
type env struct {
	client     client.Client
	live       client.Client
	events     events.EventRecorder
	clock      clock.PassiveClock
	access     *access.Access
	syncPeriod time.Duration
}

// Setup adds the controllers to a manager that is running, and returns once they have listed their objects.
// The manager's scheme must have the v1alpha1 types.
func Setup(ctx context.Context, mgr manager.Manager, o Options) error {
	c, err := startCache(ctx, mgr, o.Namespace)
	if err != nil {
		return fmt.Errorf("watching runners and their pods: %w", err)
	}
	live, err := reconciling.LiveClient(c)
	if err != nil {
		return err
	}
	clients := github.NewPool(o.APIURL, o.Clock)
	gitHub := access.New(clients, o.Credentials, live, o.Clock)
	shared := env{client: c.GetClient(), live: live, events: mgr.GetEventRecorder("runner-controller"), clock: o.Clock, access: gitHub, syncPeriod: o.SyncPeriod}
	sets := reconciling.NewGate()
	watch := watches{c}
	runner := &v1alpha1.Runner{}
	set := &v1alpha1.RunnerReplicaSet{}
	deployment := &v1alpha1.RunnerDeployment{}
	runnerSet := &v1alpha1.RunnerSet{}
	statefulSet := &appsv1.StatefulSet{}
	if o.Metrics != nil {
		if err := o.Metrics.Register(&collector{cache: c.GetCache(), runnerSets: sets, gitHub: clients}); err != nil {
			return err
		}
	}
	return errors.Join(
		// A pod has its runner's name. A Runner's own status is no reason to ask GitHub again.
		reconciling.Add(ctx, mgr, "runner", &runnerReconciler{env: shared, defaults: o.Pods, runnerSets: sets},
			watch.spec(runner), watch.itself(&corev1.Pod{}),
			sets.Source(watch.mapped(statefulSet, runnerOfStatefulSet)), sets.Source(watch.mapped(&corev1.PersistentVolumeClaim{}, runnerOfClaim)),
			sets.Source(source.Kind(c.GetCache(), &corev1.PersistentVolume{}, handler.TypedEnqueueRequestsFromMapFunc(requestRunnerOfVolume)))),
		reconciling.Add(ctx, mgr, "runnerreplicaset", &setReconciler{env: shared}, watch.spec(set), watch.owned(runner, replicaSetKind)),
		reconciling.Add(ctx, mgr, "runnerdeployment", &poolReconciler{shared, plan.DeploymentKind, o.CommonLabels},
			watch.spec(deployment), watch.owned(set, plan.DeploymentKind)),
		reconciling.Add(ctx, mgr, "runnerset", &poolReconciler{shared, plan.RunnerSetKind, o.CommonLabels},
			sets.Source(watch.spec(runnerSet)), sets.Source(watch.owned(set, plan.RunnerSetKind)), sets.Source(watch.owned(statefulSet, plan.RunnerSetKind))),
		reconciling.Add(ctx, mgr, "volume", &volumeReconciler{shared, o.Namespace}, sets.Source(watch.itself(&corev1.PersistentVolume{}))),
		autoscale.Setup(ctx, mgr, c, autoscale.Options{
			Access: gitHub, Clock: o.Clock, SyncPeriod: o.SyncPeriod, ScaleDownDelay: o.ScaleDownDelay, CommonLabels: o.CommonLabels,
			RunnerSets: sets, WebhookListener: o.WebhookListener, WebhookSecret: o.WebhookSecret, Metrics: o.Metrics,
		}),
		// An installation whose CRDs or role are older than RunnerSets goes on without them.
		sets.OpenWhenListed(ctx, mgr, c, o.AwaitRunnerSets, runnerSet, statefulSet, &corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{}),
	)
}

// startCache starts a cache that holds, of Kubernetes' own kinds, only the objects that have a runner's labels.
func startCache(ctx context.Context, mgr manager.Manager, namespace string) (cluster.Cluster, error) {
	options := cache.Options{ByObject: map[client.Object]cache.ByObject{}, DefaultNamespaces: map[string]cache.Config{namespace: {}}}
	for kind, label := range map[client.Object]string{
		&corev1.Pod{}:                   runnerpod.Label,
		&corev1.PersistentVolumeClaim{}: runnerpod.ClaimLabel,
		&corev1.PersistentVolume{}:      pendingCleanupLabel,
		&appsv1.StatefulSet{}:           v1alpha1.TemplateHashLabel,
	} {
		selector, err := labels.Parse(label)
		if err != nil {
			return nil, err
		}
		options.ByObject[kind] = cache.ByObject{Label: selector}
	}
	return reconciling.StartCache(ctx, mgr, options,
		&v1alpha1.Runner{}, &v1alpha1.RunnerReplicaSet{}, &v1alpha1.RunnerDeployment{}, &v1alpha1.HorizontalRunnerAutoscaler{}, &corev1.Pod{})
}

// watches makes the sources of a cache's kinds.
type watches struct{ cluster.Cluster }

func (w watches) itself(kind client.Object, only ...predicate.Predicate) source.Source {
	return source.Kind(w.GetCache(), kind, &handler.EnqueueRequestForObject{}, only...)
}

func (w watches) spec(kind client.Object) source.Source {
	return w.itself(kind, predicate.GenerationChangedPredicate{})
}

// owned goes by the owner's kind alone, which need not be served yet.
func (w watches) owned(kind client.Object, ownerKind string) source.Source {
	return w.mapped(kind, func(object client.Object) string {
		if !controlledBy(object, ownerKind) {
			return ""
		}
		return metav1.GetControllerOfNoCopy(object).Name
	})
}

// mapped asks for a pass over the object that nameOf finds in the same namespace, if it finds one.
func (w watches) mapped(kind client.Object, nameOf func(client.Object) string) source.Source {
	return source.Kind(w.GetCache(), kind, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		name := nameOf(object)
		if name == "" {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
	}))
}
