package autoscale

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/access"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

const (
	token, webhookSecret = "ghp_onlyTheFakeTakesThis", "signs the deliveries"
	autoscalerKind       = "actions.summerwind.dev/v1alpha1/HorizontalRunnerAutoscaler"
	deploymentKind       = "actions.summerwind.dev/v1alpha1/RunnerDeployment"
	runnerKind           = "actions.summerwind.dev/v1alpha1/Runner"
	gpuPool              = "repository: acme/app, labels: [gpu]"

	// often and once are sync periods.
	often, once = 100 * time.Millisecond, time.Hour
)

var (
	shared      = testenv.PackageSandbox{Options: sandbox.Options{Bare: true}}
	installCRDs sync.Once
	app         = github.Scope{Repository: "acme/app"}
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	os.Exit(shared.Run(m))
}

// world is a namespace and a fake GitHub. Only the autoscaler runs there, so tests make the Runners themselves.
type world struct {
	*testenv.World
	hub    *fakegithub.Server
	client client.Client
	// apiURL is where the controller finds GitHub.
	apiURL string
	// wrap, if set, comes between the controller and the API server.
	wrap func(*rest.Config)
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{World: testenv.NewWorld(t, shared.Cluster(t))}
	scheme := runtime.NewScheme()
	require.NoError(t, cmp.Or(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	var err error
	w.client, err = client.New(w.Cluster.Config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	installCRDs.Do(func() {
		for _, plural := range []string{"runners", "runnerdeployments", "horizontalrunnerautoscalers"} {
			crd, err := os.ReadFile(filepath.Join(testenv.Root(), "config/crd/actions.summerwind.dev_"+plural+".yaml"))
			require.NoError(t, err)
			w.Apply(string(crd))
		}
		testenv.Until(t, "the kinds are served", func() bool {
			return cmp.Or(w.client.List(t.Context(), &v1alpha1.RunnerList{}), w.client.List(t.Context(), &v1alpha1.RunnerDeploymentList{}),
				w.client.List(t.Context(), &v1alpha1.HorizontalRunnerAutoscalerList{})) == nil
		})
	})
	w.hub, err = fakegithub.Start(fakegithub.Options{Token: token})
	require.NoError(t, err)
	t.Cleanup(w.hub.Close)
	w.apiURL = w.hub.APIURL()
	return w
}

// start runs the controller and its webhook, until stop or the end of the test.
func (w *world) start(period time.Duration) (stop func()) {
	cluster := rest.CopyConfig(w.Cluster.Config)
	if w.wrap != nil {
		w.wrap(cluster)
	}
	mgr, err := manager.New(cluster, manager.Options{
		Scheme: w.client.Scheme(), Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{w.Namespace: {}}},
		Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: ptr.To(true)},
	})
	require.NoError(w.T, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.T, err)
	require.NoError(w.T, w.hub.SetWebhook("http://"+listener.Addr().String(), webhookSecret))
	now := clock.RealClock{}
	require.NoError(w.T, Setup(w.T.Context(), mgr, mgr, Options{
		Access: access.New(github.NewPool(w.apiURL, now), github.Credentials{Token: token}, w.client, now),
		Clock:  now, SyncPeriod: period, ScaleDownDelay: 10 * time.Minute, WebhookListener: listener, WebhookSecret: webhookSecret,
	}))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(w.T, mgr.Start(ctx)) })
	stop = func() { cancel(); running.Wait() }
	w.T.Cleanup(stop)
	return stop
}

func object(kind, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: actions.summerwind.dev/v1alpha1, kind: %s, metadata: {%s}, spec: {%s}}", kind, metadata, spec)
}

func (w *world) applyPool(name string, replicas int, template string) {
	w.Apply(object("RunnerDeployment", "name: "+name, fmt.Sprintf("replicas: %d, template: {spec: {%s}}", replicas, template)))
}

// applyScaler applies an autoscaler that has its target's name.
func (w *world) applyScaler(name string, minimum, maximum int, fields string) {
	w.Apply(object("HorizontalRunnerAutoscaler", "name: "+name,
		fmt.Sprintf("scaleTargetRef: {name: %s}, minReplicas: %d, maxReplicas: %d, %s", name, minimum, maximum, fields)))
}

func (w *world) scaler(name string) *autoscaler {
	hra := &autoscaler{}
	require.NoError(w.T, w.client.Get(w.T.Context(), client.ObjectKey{Namespace: w.Namespace, Name: name}, hra))
	return hra
}

func (w *world) replicas(name string) int32 {
	target := &v1alpha1.RunnerDeployment{}
	require.NoError(w.T, w.client.Get(w.T.Context(), client.ObjectKey{Namespace: w.Namespace, Name: name}, target))
	return plan.Replicas(&target.Spec)
}

// awaitReason returns an autoscaler, and the message of its Ready condition, once that has a reason for its current generation.
func (w *world) awaitReason(name, reason string) (hra *autoscaler, message string) {
	w.T.Helper()
	testenv.Until(w.T, name+" reports "+reason, func() bool {
		hra = w.scaler(name)
		ready := meta.FindStatusCondition(hra.Status.Conditions, v1alpha1.ConditionReady)
		if ready == nil || ready.ObservedGeneration != hra.Generation || ready.Reason != reason {
			return false
		}
		message = ready.Message
		return true
	})
	require.Equal(w.T, reason == reasonScaled, isReady(hra))
	return hra, message
}

// awaitScaled waits until a pool has a size and its autoscaler is ready with it.
func (w *world) awaitScaled(name string, replicas int32) (hra *autoscaler) {
	w.T.Helper()
	testenv.Until(w.T, fmt.Sprintf("%s has %d replicas", name, replicas), func() bool {
		hra = w.scaler(name)
		return isReady(hra) && *hra.Status.DesiredReplicas == replicas && w.replicas(name) == replicas
	})
	return hra
}

func (w *world) queue(count int, job fakegithub.Job) []fakegithub.Job {
	job.Repository = cmp.Or(job.Repository, app.Repository)
	jobs, err := w.hub.QueueCopies(job, count)
	require.NoError(w.T, err)
	return jobs
}

// occupy makes a pool's Runner that is busy in GitHub.
func (w *world) occupy(pool, name string) {
	w.Apply(object("Runner", fmt.Sprintf("name: %s, labels: {%s: %s}", name, v1alpha1.DeploymentNameLabel, pool), gpuPool))
	_, err := w.hub.Register(fakegithub.Runner{Scope: app, Name: name})
	require.NoError(w.T, err)
	_, err = w.hub.Occupy(app, name)
	require.NoError(w.T, err)
}

// deliver sends an event about a job for the gpu pool, and waits for the answer.
func (w *world) deliver(action string, id int64) {
	w.T.Helper()
	assert.NoError(w.T, w.hub.Deliver(w.T.Context(), action, fakegithub.Job{ID: id, Repository: app.Repository, Labels: []string{"self-hosted", "gpu"}}))
}

func (w *world) reservations(name string) (names []string) {
	for _, r := range w.scaler(name).Spec.CapacityReservations {
		names = append(names, r.Name)
	}
	return names
}
