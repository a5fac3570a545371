package runners_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners"
	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/fakegithub/simulator"
	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

const (
	accessToken = "secret-access-token"
	syncPeriod  = 200 * time.Millisecond
)

var (
	shared = testenv.PackageSandbox{Options: sandbox.Options{
		Nodes: 3, APIServerFlags: []string{testenv.EnforceOwnerPermissions},
	}}
	install sync.Once
	app     = github.Scope{Repository: "acme/app"}
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	os.Exit(shared.Run(m))
}

// rig is a namespace with a fake GitHub and a controller of its own, which runs under the generated ClusterRole.
type rig struct {
	*testenv.World
	hub        *fakegithub.Server
	clock      *skippingClock
	client     client.Client
	options    runners.Options
	controller *testenv.Controller

	mu sync.Mutex
	// registeredAtDeletion names the pods that the controller deleted while GitHub had their runners.
	registeredAtDeletion []string
}

// skippingClock runs, and can also jump ahead.
type skippingClock struct{ ahead atomic.Int64 }

func (c *skippingClock) Now() time.Time                  { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *skippingClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
func (c *skippingClock) skip(d time.Duration)            { c.ahead.Add(int64(d)) }

// newRig does not start the controller.
func newRig(t testing.TB) *rig {
	r := newRigIn(testenv.NewWorld(t, shared.Cluster(t)))
	install.Do(r.install)
	return r
}

func (r *rig) install() { r.InstallController("runners", v1alpha1.GroupVersion.Group) }

func newRigIn(w *testenv.World) *rig {
	t := w.T
	r := &rig{World: w, clock: &skippingClock{}}
	r.Await("ConfigMap", "kube-root-ca.crt")
	scheme := runtime.NewScheme()
	require.NoError(t, clientgoscheme.AddToScheme(scheme))
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	var err error
	r.client, err = client.New(r.Cluster.Config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	r.hub, err = fakegithub.Start(fakegithub.Options{Token: accessToken, Clock: r.clock})
	require.NoError(t, err)
	r.options = runners.Options{
		APIURL: r.hub.APIURL(), Credentials: github.Credentials{Token: accessToken},
		Pods: runners.PodDefaults{RunnerImage: "runner", DockerImage: "docker", GitHubURL: r.hub.WebURL()}, Namespace: r.Namespace, SyncPeriod: syncPeriod, Clock: r.clock,
	}
	r.controller = &testenv.Controller{
		World: r.World, User: "runners", Scheme: scheme, Wrap: r.observeDeletions,
		Setup: func(ctx context.Context, mgr manager.Manager) error { return runners.Setup(ctx, mgr, r.options) },
	}
	t.Cleanup(func() {
		r.controller.Stop()
		r.hub.Close()
		r.assertNoSecretShows()
		if t.Failed() {
			t.Logf("the controller's log:\n%s\nthe runners:\n%s", r.controller.Log(), r.describeRunners())
		}
	})
	return r
}

// manual starts a controller, and leaves it to the test to register its runners.
func manual(t *testing.T) *rig {
	t.Parallel()
	return newRig(t).start()
}

// simulated starts a controller whose runners register by themselves.
func simulated(t *testing.T) *rig { return manual(t).simulate() }

func (r *rig) applyFile(name string) {
	text, err := os.ReadFile(name)
	require.NoError(r.T, err)
	r.Apply(string(text))
}

func (r *rig) start() *rig {
	r.controller.Start()
	return r
}

func (r *rig) simulate() *rig {
	r.T.Cleanup(testenv.Background(r.T, func(ctx context.Context) error { return simulator.Run(ctx, r.hub, r.Cluster.Config) }))
	return r
}

func (r *rig) observeDeletions(next http.RoundTripper) http.RoundTripper {
	return testenv.RoundTripper(func(request *http.Request) (*http.Response, error) {
		folder, name := path.Split(request.URL.Path)
		wasRegistered := request.Method == http.MethodDelete && strings.HasSuffix(folder, "/pods/") && r.registered(name)
		response, err := next.RoundTrip(request)
		if err == nil && wasRegistered && response.StatusCode == http.StatusOK {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.registeredAtDeletion = append(r.registeredAtDeletion, name)
		}
		return response, err
	})
}

func (r *rig) timesLogged(start string) int {
	return strings.Count(r.controller.Log(), `"msg"="`+start)
}

func (r *rig) assertUnregisteredFirst() {
	r.mu.Lock()
	defer r.mu.Unlock()
	assert.Empty(r.T, r.registeredAtDeletion, "pods were deleted while registered")
}

// assertNoSecretShows ends every test. The fake's own tokens start with FAKE.
func (r *rig) assertNoSecretShows() {
	text := r.controller.Log()
	for _, kind := range []string{"Event", runnerKind, setKind, deploymentKind, runnerSetKind} {
		objects, err := json.Marshal(r.List(kind, ""))
		require.NoError(r.T, err)
		text += string(objects)
	}
	assert.NotRegexp(r.T, `FAKE[A-Z2-7]{26}|secret-\w+-token`, text)
}

func (r *rig) describeRunners() (text string) {
	for _, runner := range r.runners() {
		text += fmt.Sprintf("%s (deleted: %v): %+v\n", runner.Name, runner.DeletionTimestamp, runner.Status)
	}
	return text
}
