package testenv

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// EnforceOwnerPermissions is the API server's flag under which an owner reference needs rights of its own, as on OpenShift.
const EnforceOwnerPermissions = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"

// InstallController applies the CRDs of an API group, and gives the user called name the role in config/deploy/NAME.
func (w *World) InstallController(name, group string) {
	w.T.Helper()
	crds, err := filepath.Glob(filepath.Join(Root(), "config", "crd", group+"_*.yaml"))
	require.NoError(w.T, err)
	for _, file := range append(crds, filepath.Join(Root(), "config", "deploy", name, "role.yaml")) {
		text, err := os.ReadFile(file)
		require.NoError(w.T, err)
		w.Apply(string(text))
	}
	w.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
		roleRef: {kind: ClusterRole, name: crdlink}, subjects: [{kind: User, name: %[1]s}]}`, name))
	for _, file := range crds {
		_, plural, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file), ".yaml"), "_")
		Until(w.T, plural+" are in discovery", func() bool {
			served, _ := discovery.NewDiscoveryClientForConfigOrDie(w.Cluster.Config).ServerPreferredResources() // a part will do
			return slices.ContainsFunc(served, func(list *metav1.APIResourceList) bool {
				return strings.HasPrefix(list.GroupVersion, group+"/") && slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == plural })
			})
		})
	}
}

// Controller runs a controller in the test's process, as the user that InstallController made.
type Controller struct {
	World  *World
	User   string
	Scheme *runtime.Scheme
	Setup  func(context.Context, manager.Manager) error
	// Wrap, if set, sits between the controller and the API server.
	Wrap transport.WrapperFunc
	// WatchLag delays all that the controller's watches deliver.
	WatchLag time.Duration
	// Writes counts the requests that are neither reads nor events.
	Writes atomic.Int64

	stop func()
	mu   sync.Mutex
	log  strings.Builder
}

// Start ends any run, in the middle of whatever it does, and begins one that remembers nothing.
func (c *Controller) Start() {
	t := c.World.T
	t.Helper()
	c.Stop()
	cluster := rest.CopyConfig(c.World.Cluster.Config)
	cluster.Impersonate.UserName = c.User
	cluster.Wrap(c.Wrap)
	cluster.Wrap(c.observe)
	log := funcr.New(func(prefix, args string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		fmt.Fprintln(&c.log, prefix, args)
	}, funcr.Options{Verbosity: 1})
	mgr, err := manager.New(cluster, manager.Options{
		Scheme: c.Scheme, Logger: log.V(2), Metrics: metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	require.NoError(t, err)
	setUp := make(chan error, 1)
	require.NoError(t, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		setUp <- c.Setup(logr.NewContext(ctx, log), mgr)
		return nil
	})))
	c.stop = Background(t, mgr.Start)
	require.NoError(t, <-setUp)
}

// Stop ends the run, if there is one.
func (c *Controller) Stop() {
	if c.stop != nil {
		c.stop()
	}
}

// Log is what all the runs have logged.
func (c *Controller) Log() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.String()
}

func (c *Controller) observe(next http.RoundTripper) http.RoundTripper {
	return RoundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "/events") {
			c.Writes.Add(1)
		}
		response, err := next.RoundTrip(request)
		if err == nil && c.WatchLag > 0 && request.URL.Query().Has("watch") {
			response.Body = laggingBody{response.Body, c.WatchLag}
		}
		return response, err
	})
}

// RoundTripper makes a function an http.RoundTripper.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (f RoundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

type laggingBody struct {
	io.ReadCloser
	lag time.Duration
}

func (b laggingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	time.Sleep(b.lag)
	return n, err
}

// Background runs a function until stop is called, and fails the test on its error.
func Background(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- run(ctx) }()
	return sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-ended)
	})
}

// AwaitEvent waits for an event that has a reason, and part in its message.
func (w *World) AwaitEvent(reason, part string) {
	w.T.Helper()
	Until(w.T, "there is an event "+reason+" with "+part, func() bool {
		return slices.ContainsFunc(w.List("Event", ""), func(event unstructured.Unstructured) bool {
			return event.Object["reason"] == reason && strings.Contains(fmt.Sprint(event.Object["message"]), part)
		})
	})
}

// Case gives a World the lifetime and the verdict of one of rapid's cases.
func Case(t testing.TB, draw *rapid.T) testing.TB { return caseT{t, draw} }

type caseT struct {
	testing.TB
	rapid *rapid.T
}

func (c caseT) Cleanup(f func())                  { c.rapid.Cleanup(f) }
func (c caseT) Failed() bool                      { return c.rapid.Failed() }
func (c caseT) FailNow()                          { c.rapid.FailNow() }
func (c caseT) Errorf(format string, args ...any) { c.rapid.Errorf(format, args...) }
func (c caseT) Fatalf(format string, args ...any) { c.rapid.Fatalf(format, args...) }
func (c caseT) Logf(format string, args ...any)   { c.rapid.Logf(format, args...) }
