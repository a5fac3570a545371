// Package runners runs self-hosted GitHub Actions runners: a RunnerDeployment owns RunnerReplicaSets, which own
// Runners, each of which has one pod and one registration with GitHub.
package runners

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/runners/internal/access"
	"github.com/crdlink/crdlink/controllers/runners/internal/autoscale"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
	"github.com/crdlink/crdlink/internal/runners/github"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 rbac:roleName=crdlink paths=./... output:rbac:dir=../../config/deploy/runners

// Options are the controllers' settings. Only the credentials, the namespace and the webhook may be left out.
type Options struct {
	// APIURL is where the controllers reach GitHub, and WebURL where runners register.
	APIURL, WebURL string
	// Credentials serve the objects that name no Secret.
	Credentials              github.Credentials
	RunnerImage, DockerImage string
	// Namespace is the only one watched. Empty means all.
	Namespace string
	// SyncPeriod is how often GitHub is polled.
	SyncPeriod time.Duration
	Clock      clock.PassiveClock
	// WebhookListener takes GitHub's workflow_job events, signed with WebhookSecret.
	WebhookListener net.Listener
	WebhookSecret   string
}

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// env is what the three reconcilers share.
type env struct {
	client     client.Client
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
	gitHub := access.New(github.NewPool(o.APIURL, o.Clock), o.Credentials, c.GetAPIReader(), o.Clock)
	shared := env{client: c.GetClient(), events: mgr.GetEventRecorder("runner-controller"), clock: o.Clock, access: gitHub, syncPeriod: o.SyncPeriod}
	runners := &runnerReconciler{
		env: shared, live: c.GetAPIReader(),
		defaults: runnerpod.Defaults{RunnerImage: o.RunnerImage, DockerImage: o.DockerImage, GitHubURL: o.WebURL},
	}
	itself := func(kind client.Object, only ...predicate.Predicate) source.Source {
		return source.Kind(c.GetCache(), kind, &handler.EnqueueRequestForObject{}, only...)
	}
	owned := func(kind, owner client.Object) source.Source {
		return source.Kind(c.GetCache(), kind, handler.EnqueueRequestForOwner(c.GetScheme(), c.GetRESTMapper(), owner, handler.OnlyControllerOwner()))
	}
	runner := &v1alpha1.Runner{}
	set := &v1alpha1.RunnerReplicaSet{}
	deployment := &v1alpha1.RunnerDeployment{}
	return errors.Join(
		// A pod has its runner's name. A Runner's own status is no reason to ask GitHub again.
		reconciling.Add(ctx, mgr, "runner", runners, itself(runner, predicate.GenerationChangedPredicate{}), itself(&corev1.Pod{})),
		reconciling.Add(ctx, mgr, "runnerreplicaset", &setReconciler{env: shared}, itself(set, predicate.GenerationChangedPredicate{}), owned(runner, set)),
		reconciling.Add(ctx, mgr, "runnerdeployment", &deploymentReconciler{env: shared}, itself(deployment, predicate.GenerationChangedPredicate{}), owned(set, deployment)),
		autoscale.Setup(ctx, mgr, c, autoscale.Options{
			Access: gitHub, Clock: o.Clock, SyncPeriod: o.SyncPeriod, WebhookListener: o.WebhookListener, WebhookSecret: o.WebhookSecret,
		}),
	)
}

// startCache starts a cache that holds no pods but the runners'.
func startCache(ctx context.Context, mgr manager.Manager, namespace string) (cluster.Cluster, error) {
	ours, err := labels.Parse(runnerpod.Label)
	if err != nil {
		return nil, err
	}
	options := cache.Options{
		ByObject:          map[client.Object]cache.ByObject{&corev1.Pod{}: {Label: ours}},
		DefaultNamespaces: map[string]cache.Config{namespace: {}},
	}
	return reconciling.StartCache(ctx, mgr, options,
		&v1alpha1.Runner{}, &v1alpha1.RunnerReplicaSet{}, &v1alpha1.RunnerDeployment{}, &v1alpha1.HorizontalRunnerAutoscaler{}, &corev1.Pod{})
}
