package row_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/rest"

	. "github.com/crdlink/crdlink/internal/link/readiness" //nolint:revive // the verdicts read best bare
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/testenv"
)

// withoutCRDs returns config for a user who may do anything but read CRDs and API services. binding says where.
func withoutCRDs(w *testenv.World, config *rest.Config, binding string) *rest.Config {
	w.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAMESPACE}, rules: [{apiGroups: ["", apps, example.test], resources: ["*"], verbs: ["*"]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: `+binding+`, metadata: {name: NAMESPACE},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAMESPACE}, subjects: [{kind: User, name: NAMESPACE}]}`)
	config = rest.CopyConfig(config)
	config.Impersonate.UserName = w.Namespace
	return config
}

func TestNoRowStaysGreenWhenPacketsAreDropped(t *testing.T) {
	w := newWorld(t)
	w.Apply(testenv.WidgetCRD)
	proxy := w.Proxy()
	widgets := []string{w.Expand("Widget.example.test")}
	rows := map[string]*running{}
	add := func(name string, config *rest.Config, spec row.Spec) {
		project := *w
		project.Group = name // or the rows would prune each other's objects
		rows[name] = startWith(&project, config, spec, nil)
	}
	add("objects", proxy.Config, row.Spec{Objects: w.Objects(testenv.Widget("w", 1))})
	add("a custom kind", proxy.Config, row.Spec{Kinds: widgets})
	add("a built-in kind", proxy.Config, row.Spec{Kinds: []string{"Deployment.apps"}})
	add("a kind through discovery", withoutCRDs(w, proxy.Config, "RoleBinding"), row.Spec{Kinds: widgets})
	w.MakeReady("w")
	for _, r := range rows {
		r.await(Ready)
	}

	proxy.Stall()
	stalled := time.Now()
	for name, r := range rows {
		testenv.Until(t, name+" is not green", func() bool { return r.state().Verdict() != Ready })
		t.Log(name, "noticed within", time.Since(stalled))
		assert.Less(t, time.Since(stalled), 15*time.Second, name)
	}
	for _, r := range rows {
		testenv.Until(t, "the row says why", func() bool { return strings.Contains(r.text(), "cannot reach the cluster") })
	}

	objects := rows["objects"]
	before := len(objects.history())
	w.Report("Widget", "w", "Ready=False", "while cut off")
	proxy.Resume()
	objects.await(Waiting, "while cut off")
	assert.False(t, slices.ContainsFunc(objects.history()[before:], isGreen), "green on what it knew before the outage")
	w.MakeReady("w")
	for _, r := range rows {
		r.await(Ready)
		assert.False(t, r.wasEver(Failed))
	}
}

func isGreen(state row.State) bool { return state.Verdict() == Ready }

func TestARowThatIsHeldUpInARequestDoesNotStayGreen(t *testing.T) {
	w := newWorld(t)
	w.Apply(testenv.WidgetCRD)
	proxy := w.Proxy()
	var hold, held atomic.Bool
	config := rest.CopyConfig(proxy.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport(func(r *http.Request) (*http.Response, error) {
			if hold.Load() && strings.HasSuffix(r.URL.Path, w.Expand(testenv.WidgetCRDName)) {
				held.Store(true)
				<-r.Context().Done()
			}
			return next.RoundTrip(r)
		})
	})
	r := startWith(w, config, row.Spec{Kinds: []string{w.Expand("Widget.example.test")}}, nil)
	r.await(Ready)

	hold.Store(true)
	w.Patch("CRD", testenv.WidgetCRDName, `{"metadata": {"labels": {"read": "again"}}}`)
	testenv.Until(t, "the row reads the CRD", held.Load)
	proxy.Refuse()
	refused := time.Now()
	r.await(Waiting, "cannot reach the cluster")
	assert.Less(t, time.Since(refused), 15*time.Second)
}

func TestCutWatchesLeaveARowGreenAndItsLogSilent(t *testing.T) {
	w := newWorld(t)
	w.Apply(testenv.WidgetCRD)
	proxy := w.Proxy()
	var cutting atomic.Bool
	var watches atomic.Int32
	config := rest.CopyConfig(proxy.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport(func(r *http.Request) (*http.Response, error) {
			if !cutting.Load() || !r.URL.Query().Has("watch") {
				return next.RoundTrip(r)
			}
			ctx, cut := context.WithCancel(r.Context())
			response, err := next.RoundTrip(r.WithContext(ctx))
			time.AfterFunc(200*time.Millisecond, cut)
			if strings.HasSuffix(r.URL.Path, "/widgets") {
				watches.Add(1)
			}
			return response, err
		})
	})
	r := startWith(w, config, row.Spec{Objects: w.Objects(testenv.Widget("w", 1))}, nil)
	w.MakeReady("w")
	r.await(Ready)
	log, before := r.text(), len(r.history())

	cutting.Store(true)
	proxy.Cut()
	testenv.Until(t, "several watches were cut", func() bool { return watches.Load() >= 6 })
	assert.Equal(t, log, r.text())
	for _, state := range r.history()[before:] {
		assert.Empty(t, state.Awaited())
	}
	w.Report("Widget", "w", "Ready=False", "between two cuts")
	r.await(Waiting, "between two cuts")
}
