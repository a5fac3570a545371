package nodereadiness_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
	"github.com/crdlink/crdlink/controllers/nodereadiness"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gatetest"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

var (
	shared  = testenv.PackageSandbox{Options: sandbox.Options{Bare: true}}
	install sync.Once
	ctx     = context.Background()
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	os.Exit(shared.Run(m))
}

// rig has the cluster to itself, as rules and nodes have no namespace. Its controller runs under the generated ClusterRole.
type rig struct {
	*testenv.World
	client     client.WithWatch
	controller *testenv.Controller
	metrics    *prometheus.Registry
	// intercept sees each patch of a node first, and can delay or refuse it.
	intercept atomic.Pointer[func(ctx context.Context, node string) error]
	// patches and statuses count writes, except those that lost a race.
	patches, statuses atomic.Int64
}

// newRig does not start the controller.
func newRig(t testing.TB) *rig {
	r := &rig{World: testenv.NewWorld(t, shared.Cluster(t)).In("default")}
	install.Do(func() { r.InstallController("nodereadiness", v1alpha1.GroupVersion.Group) })
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	var err error
	r.client, err = client.NewWithWatch(r.Cluster.Config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	r.controller = &testenv.Controller{
		World: r.World, User: "nodereadiness", Scheme: scheme, Wrap: r.observe,
		Setup: func(ctx context.Context, mgr manager.Manager) error {
			r.metrics = prometheus.NewRegistry()
			return nodereadiness.Setup(ctx, mgr, nodereadiness.Options{Metrics: r.metrics, NodeStateMetrics: true, Version: "v1"})
		},
	}
	t.Cleanup(func() {
		r.controller.Stop()
		assert.NotContains(t, r.controller.Log(), `User \"nodereadiness\" cannot`, "the ClusterRole lacks a right")
		if t.Failed() {
			t.Logf("the controller's log:\n%s", r.controller.Log())
		}
		for _, rule := range r.rules() {
			r.force(rule.Name)
		}
		require.NoError(t, errors.Join(r.client.DeleteAllOf(ctx, &corev1.Node{}), r.client.DeleteAllOf(ctx, &corev1.Event{}, client.InNamespace("default"))))
	})
	return r
}

func started(t testing.TB) *rig {
	r := newRig(t)
	r.controller.Start()
	return r
}

func (r *rig) observe(next http.RoundTripper) http.RoundTripper {
	return testenv.RoundTripper(func(request *http.Request) (*http.Response, error) {
		folder, name := path.Split(request.URL.Path)
		toNode := request.Method == http.MethodPatch && folder == "/api/v1/nodes/"
		if intercept := r.intercept.Load(); intercept != nil && toNode {
			if err := (*intercept)(request.Context(), name); err != nil {
				return nil, err
			}
		}
		// A write is counted before it is sent, as a test may see its effect before the answer arrives.
		count := new(atomic.Int64)
		if toNode {
			count = &r.patches
		} else if name == "status" {
			count = &r.statuses
		}
		count.Add(1)
		response, err := next.RoundTrip(request)
		if err == nil && response.StatusCode == http.StatusConflict {
			count.Add(-1)
		}
		return response, err
	})
}

func (r *rig) addNode(name, edits string) {
	require.NoError(r.T, r.client.Create(ctx, gatetest.Node(name, edits)))
}

func (r *rig) node(name string) *corev1.Node {
	node := &corev1.Node{}
	require.NoError(r.T, r.client.Get(ctx, client.ObjectKey{Name: name}, node))
	return node
}

// edit changes either conditions or the rest.
func (r *rig) edit(name, edits string) {
	require.NoError(r.T, retry.RetryOnConflict(wait.Backoff{Steps: 50}, func() error {
		node := r.node(name)
		before := slices.Clone(node.Status.Conditions)
		gatetest.Edit(node, edits)
		if slices.Equal(before, node.Status.Conditions) {
			return r.client.Update(ctx, node)
		}
		return r.client.Status().Update(ctx, node)
	}))
}

// taints are the names of a node's readiness taints.
func (r *rig) taints(node string) string {
	var names []string
	for _, taint := range r.node(node).Spec.Taints {
		if name, ours := strings.CutPrefix(taint.Key, v1alpha1.TaintPrefix); ours {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func (r *rig) awaitTaints(node, want string) {
	r.T.Helper()
	testenv.Until(r.T, fmt.Sprintf("%s has the taints %q", node, want), func() bool { return r.taints(node) == want })
}

func (r *rig) create(rule v1alpha1.NodeReadinessRule) {
	rule.UID, rule.Finalizers = "", nil
	require.NoError(r.T, r.client.Create(ctx, &rule))
}

// enforce creates a rule, and waits until it is Ready.
func (r *rig) enforce(text string) *v1alpha1.NodeReadinessRule {
	r.T.Helper()
	rule := gatetest.Rule(text)
	r.create(rule)
	return r.awaitReady(rule.Name, "True", "")
}

func (r *rig) rules() []v1alpha1.NodeReadinessRule {
	var list v1alpha1.NodeReadinessRuleList
	require.NoError(r.T, r.client.List(ctx, &list))
	return list.Items
}

func ready(rule *v1alpha1.NodeReadinessRule, status, message string) bool {
	c := meta.FindStatusCondition(rule.Status.Conditions, v1alpha1.ConditionReady)
	return c != nil && c.ObservedGeneration == rule.Generation && rule.Status.ObservedGeneration == rule.Generation &&
		string(c.Status) == status && strings.Contains(c.Message, message)
}

func (r *rig) awaitReady(name, status, message string) (rule *v1alpha1.NodeReadinessRule) {
	r.T.Helper()
	testenv.Until(r.T, fmt.Sprintf("%s is Ready=%s with %q", name, status, message), func() bool {
		rule = &v1alpha1.NodeReadinessRule{}
		require.NoError(r.T, r.client.Get(ctx, client.ObjectKey{Name: name}, rule))
		return ready(rule, status, message)
	})
	return rule
}

func (r *rig) patch(name, patch string, options ...client.PatchOption) error {
	return r.client.Patch(ctx, new(gatetest.Rule(name)), client.RawPatch(types.MergePatchType, []byte(patch)), options...)
}

func (r *rig) setDryRun(name string, on bool) {
	require.NoError(r.T, client.IgnoreNotFound(r.patch(name, fmt.Sprintf(`{"spec": {"dryRun": %t}}`, on))))
}

func (r *rig) delete(name string) {
	require.NoError(r.T, client.IgnoreNotFound(r.client.Delete(ctx, new(gatetest.Rule(name)))))
}

// force deletes a rule as an impatient user does.
func (r *rig) force(name string) {
	r.delete(name)
	require.NoError(r.T, client.IgnoreNotFound(r.patch(name, `{"metadata": {"finalizers": null}}`)))
}

func (r *rig) awaitGone(name string) {
	r.T.Helper()
	testenv.Until(r.T, name+" is gone", func() bool {
		return !slices.ContainsFunc(r.rules(), func(rule v1alpha1.NodeReadinessRule) bool { return rule.Name == name })
	})
}

// series gives each metric's value, or a histogram's count, by its name and its labels' values in the order of their names.
func (r *rig) series() map[string]float64 {
	families, err := r.metrics.Gather()
	require.NoError(r.T, err)
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := family.GetName()
			for _, label := range m.GetLabel() {
				name += " " + label.GetValue()
			}
			series[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return series
}
