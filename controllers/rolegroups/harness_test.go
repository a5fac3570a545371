package rolegroups_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

var (
	shared  = testenv.PackageSandbox{Options: sandbox.Options{APIServerFlags: []string{testenv.EnforceOwnerPermissions}}}
	install sync.Once
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	os.Exit(shared.Run(m))
}

// rig is a namespace with a controller of its own, which runs under the generated ClusterRole.
// Every status that a group has in it is audited when the test ends.
type rig struct {
	*testenv.World
	client     client.WithWatch
	options    rolegroups.Options
	controller *testenv.Controller
	groups     *history[*rbg.RoleBasedGroup]
	// outage picks the controller's requests that fail.
	outage atomic.Pointer[func(*http.Request) bool]
}

// newRig does not start the controller.
func newRig(t testing.TB) *rig {
	w := testenv.NewWorld(t, shared.Cluster(t))
	install.Do(func() {
		w.InstallController("rolegroups", rbg.GroupVersion.Group)
		w.Apply(podGroupCRD(schedulerPlugins))
	})
	return newRigIn(w)
}

// newRigAlone has a cluster of its own, without PodGroups.
func newRigAlone(t *testing.T, options sandbox.Options) *rig {
	t.Parallel()
	options.APIServerFlags = shared.Options.APIServerFlags
	w := testenv.NewWorld(t, testenv.Sandbox(t, options))
	w.InstallController("rolegroups", rbg.GroupVersion.Group)
	return newRigIn(w)
}

// awaitCRD stands in for the program's, which needs a right from outside the controller's role.
func (r *rig) awaitCRD(ctx context.Context, name string) error {
	resource := schema.ParseGroupResource(name).WithVersion("")
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(context.Context) (bool, error) {
		_, err := r.client.RESTMapper().KindFor(resource)
		return err == nil, nil
	})
}

func newRigIn(w *testenv.World) *rig {
	t := w.T
	r := &rig{World: w}
	r.options = rolegroups.Options{Namespace: r.Namespace, FirstPort: 30000, PortCount: 5000, AwaitCRD: r.awaitCRD}
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(clientgoscheme.AddToScheme(scheme), rbg.AddToScheme(scheme)))
	var err error
	r.client, err = client.NewWithWatch(r.Cluster.Config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	r.controller = &testenv.Controller{
		World: r.World, User: "rolegroups", Scheme: scheme, Wrap: r.withOutage,
		Setup: func(ctx context.Context, mgr manager.Manager) error { return rolegroups.Setup(ctx, mgr, r.options) },
	}
	r.groups = record[*rbg.RoleBasedGroup](r, &rbg.RoleBasedGroupList{})
	t.Cleanup(func() {
		r.controller.Stop()
		r.auditStatuses()
		assert.NotContains(t, r.controller.Log(), `User \"rolegroups\" cannot`, "the ClusterRole lacks a right")
		if t.Failed() {
			t.Logf("the controller's log:\n%s\nthe groups:\n%s", r.controller.Log(), r.describeGroups())
		}
	})
	return r
}

// started runs a test in parallel, with a controller.
func started(t *testing.T) *rig {
	t.Parallel()
	r := newRig(t)
	r.controller.Start()
	return r
}

// running also brings up the group of these roles.
func running(t *testing.T, roles ...string) *rig {
	r := started(t)
	r.rollOut(roles...)
	return r
}

func (r *rig) failRequests(matching func(*http.Request) bool) (mend func()) {
	r.outage.Store(&matching)
	return func() { r.outage.Store(nil) }
}

func (r *rig) withOutage(next http.RoundTripper) http.RoundTripper {
	return testenv.RoundTripper(func(request *http.Request) (*http.Response, error) {
		if fails := r.outage.Load(); fails != nil && (*fails)(request) {
			return nil, errors.New("an outage")
		}
		return next.RoundTrip(request)
	})
}
