package row_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	. "github.com/crdlink/crdlink/internal/link/readiness" //nolint:revive // the verdicts read best bare
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// intercept puts handle between a row and the real API server.
func intercept(w *testenv.World, handle func(*http.Request, http.RoundTripper) (*http.Response, error)) *rest.Config {
	config := rest.CopyConfig(w.Cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport(func(r *http.Request) (*http.Response, error) { return handle(r, next) })
	})
	return config
}

func spy(w *testenv.World, see func(*http.Request)) *rest.Config {
	return intercept(w, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		see(r)
		return next.RoundTrip(r)
	})
}

// To the cluster, a killed helper is one whose requests stop. This stops them after each write in turn.
func TestAKillAfterAnyWriteLosesNothing(t *testing.T) {
	t.Parallel()
	for writes, finished := int32(0), false; !finished; writes++ {
		w := testenv.NewWorld(t, shared.Cluster(t))
		before := start(w, testenv.ConfigMap("stays"), testenv.ConfigMap("old"))
		before.await(Ready)
		before.stop()
		stays := w.Get("ConfigMap", "stays")

		var made atomic.Int32
		dying := startWith(w, intercept(w, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
			if r.Method != http.MethodGet && made.Add(1) > writes {
				return nil, errors.New("killed")
			}
			return next.RoundTrip(r)
		}), row.Spec{Objects: w.Objects(testenv.ConfigMap("stays"), testenv.ConfigMap("brief-1"), testenv.ConfigMap("brief-2"))}, nil)
		testenv.Until(t, "the row dies or finishes", func() bool { return made.Load() > writes || dying.wasEver(Ready) })
		dying.stop()
		finished = dying.wasEver(Ready)
		require.Equal(t, made.Load() <= writes, finished)

		start(w, testenv.ConfigMap("stays")).await(Ready)
		assert.Equal(t, stays.GetUID(), w.Get("ConfigMap", "stays").GetUID())
		for _, name := range []string{"old", "brief-1", "brief-2"} {
			assert.Nil(t, w.Get("ConfigMap", name), "%s, after a kill at write %d", name, writes)
		}
	}
}

func TestARestartedAPIServerLosesNothingAndIsNeverGreenMeanwhile(t *testing.T) {
	t.Parallel()
	w := testenv.NewWorld(t, testenv.Sandbox(t, sandbox.Options{}))
	r := start(w, testenv.WidgetCRD, testenv.Widget("w", 1))
	widget := w.MakeReady("w")
	r.await(Ready)

	require.NoError(t, w.Cluster.RestartAPIServer(context.Background()))
	assert.Contains(t, r.text(), "cannot reach the cluster")
	w.Report("Widget", "w", "Ready=False", "after the restart")
	r.await(Waiting, "after the restart")
	assert.Equal(t, widget.GetUID(), w.MakeReady("w").GetUID())
	r.await(Ready)
	assert.False(t, r.wasEver(Failed), "tilt ci would have ended")
}

func TestAnExpiredWatchMissesNothing(t *testing.T) {
	w := newWorld(t)
	w.Apply(testenv.WidgetCRD)
	var mu sync.Mutex
	var cuts []context.CancelFunc
	var expire, expired atomic.Bool
	config := intercept(w, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if query := r.URL.Query(); query.Has("watch") && strings.HasSuffix(r.URL.Path, "/widgets") {
			ctx, cut := context.WithCancel(r.Context())
			mu.Lock()
			cuts = append(cuts, cut)
			mu.Unlock()
			r = r.Clone(ctx)
			if expire.Load() {
				// The real server answers so old a version with 410.
				query.Set("resourceVersion", "1")
				r.URL.RawQuery = query.Encode()
				expired.Store(true)
			}
		}
		return next.RoundTrip(r)
	})
	r := startWith(w, config, row.Spec{Objects: w.Objects(testenv.Widget("w", 1))}, nil)
	w.MakeReady("w")
	r.await(Ready)

	expire.Store(true)
	mu.Lock()
	for _, cut := range cuts {
		cut()
	}
	mu.Unlock()
	testenv.Until(t, "a watch has expired", expired.Load)
	w.Report("Widget", "w", "Ready=False", "while nobody watched")
	expire.Store(false)
	r.await(Waiting, "while nobody watched")
	w.MakeReady("w")
	r.await(Ready)
	assert.False(t, r.wasEver(Failed))
}

func TestAFailingAggregatedAPIHarmsOnlyItsOwnKinds(t *testing.T) {
	t.Parallel()
	w := testenv.NewWorld(t, testenv.Sandbox(t, sandbox.Options{}))
	// Its Service does not exist, so the API server dials nothing.
	w.Apply(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.metrics.example.test},
		spec: {group: metrics.example.test, version: v1, groupPriorityMinimum: 100, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: NAMESPACE, name: absent}}}`)
	w.Await("APIService", "v1.metrics.example.test", func(service *unstructured.Unstructured) bool {
		return strings.Contains(fmt.Sprint(service.Object["status"]), "ServiceNotFound")
	})
	w.Apply(testenv.ConfigMap("attached"))
	spec := row.Spec{Objects: w.Objects(testenv.WidgetCRD, testenv.Widget("w", 1)), Attach: []string{"cm/attached", "widget/w"}}
	r := startWith(w, w.Cluster.Config, spec, nil)
	w.MakeReady("w")
	r.await(Ready)

	needy := startWith(w, w.Cluster.Config, row.Spec{Kinds: []string{w.Expand("Usage.metrics.example.test")}}, nil)
	needy.await(Waiting, "cannot read it", "metrics")
	assert.False(t, needy.wasEver(Ready))
}

func TestAUserWithRightsInOneNamespaceOnly(t *testing.T) {
	w := newWorld(t)
	w.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: all}, rules: [{apiGroups: ["", apps, example.test], resources: ["*"], verbs: ["*"]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: all}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: all},
			subjects: [{kind: User, name: NAMESPACE}]}`)
	config := rest.CopyConfig(w.Cluster.Config)
	config.Impersonate.UserName = w.Namespace
	as := func(yaml ...string) *running {
		return startWith(w, config, row.Spec{Namespace: w.Namespace, Objects: w.Objects(yaml...)}, nil)
	}
	plain := strings.NewReplacer("      subresources: {status: {}}\n", "", "            status: {type: object, x-kubernetes-preserve-unknown-fields: true}\n", "").Replace(testenv.CRD("Setting"))

	r := as(testenv.Widget("w", 1), testenv.Custom("Setting", "s", 1), testenv.ConfigMap("old"))
	r.await(Waiting, "waiting for its CRD")
	w.Apply(testenv.WidgetCRD, plain)
	r.await(Waiting, "no controller has written a status", "this kind has no status")
	w.Apply(testenv.Pod{Name: "member", Owner: w.MakeReady("w")}.String())
	r.await(Ready, "/member")

	w.Delete("CRD", testenv.WidgetCRDName)
	r.await(Waiting, "waiting for its CRD")
	w.AwaitGone("CRD", testenv.WidgetCRDName)
	w.Apply(testenv.WidgetCRD)
	w.MakeReady("w")
	r.await(Ready)
	r.stop()

	as(testenv.Widget("w", 1)).await(Ready)
	assert.Nil(t, w.Get("ConfigMap", "old"))
	as(testenv.CRD("Gadget")).await(Failed, "forbidden")
}
