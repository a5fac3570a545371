package reporter

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/nodereadiness/nodecondition"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

var shared = testenv.PackageSandbox{Options: sandbox.Options{Bare: true}}

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

// fixture is a node, named as the world's namespace is, and an endpoint for the real binary to report on.
type fixture struct {
	*testenv.World
	client   kubernetes.Interface
	endpoint *httptest.Server
	serve    atomic.Pointer[http.HandlerFunc]
	process  *testenv.Process
	address  string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{World: testenv.NewWorld(t, shared.Cluster(t))}
	f.client = kubernetes.NewForConfigOrDie(f.Cluster.Config)
	f.serve.Store(new(answer(200, "")))
	f.endpoint = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*f.serve.Load())(w, r) }))
	t.Cleanup(f.endpoint.Close)
	f.Apply("{apiVersion: v1, kind: Node, metadata: {name: NAMESPACE}}")
	return f
}

func (f *fixture) command(env ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(f.T, "readiness-reporter"))
	cmd.Env = append([]string{
		"KUBECONFIG=" + f.Kubeconfig, "METRICS_BIND_ADDRESS=127.0.0.1:0", "CHECK_INTERVAL=20ms",
		"NODE_NAME=" + f.Namespace, "CONDITION_TYPE=example.com/Up", "CHECK_ENDPOINT=" + f.endpoint.URL,
	}, env...)
	return cmd
}

func (f *fixture) start(env ...string) {
	f.process = testenv.Start(f.T, f.command(env...))
	f.process.AwaitOutput("address=", "\n")
	f.address = regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(f.process.Output())[1]
}

func (f *fixture) condition(kind corev1.NodeConditionType) corev1.NodeCondition {
	node, err := f.client.CoreV1().Nodes().Get(f.T.Context(), f.Namespace, metav1.GetOptions{})
	require.NoError(f.T, err)
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); i >= 0 {
		return node.Status.Conditions[i]
	}
	return corev1.NodeCondition{}
}

func (f *fixture) ours() corev1.NodeCondition { return f.condition("example.com/Up") }

func (f *fixture) await(pattern string) {
	testenv.Until(f.T, "the condition matches "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(summary(f.ours())) })
}

var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// plant gives the node a condition from long ago, beside another's.
func (f *fixture) plant(status, reason, message string) {
	times := fmt.Sprintf(`"lastHeartbeatTime": %q, "lastTransitionTime": %[1]q`, longAgo.Format(time.RFC3339))
	f.Patch("Node", "NAMESPACE", fmt.Sprintf(`{"status": {"conditions": [{"type": "Other", "status": "True", "message": "theirs", %s},
		{"type": "example.com/Up", "status": %q, "reason": %q, "message": %q, %[1]s}]}}`, times, status, reason, message), "status")
}

func (f *fixture) get(path string) string {
	response, err := http.Get("http://" + f.address + path)
	require.NoError(f.T, err)
	defer response.Body.Close()
	require.Equal(f.T, http.StatusOK, response.StatusCode)
	body, err := io.ReadAll(response.Body)
	require.NoError(f.T, err)
	return string(body)
}

func (f *fixture) count(metric, result string) int {
	found := regexp.MustCompile(fmt.Sprintf(`node_readiness_reporter_%s_total{result="%s"} (\d+)`, metric, result)).FindStringSubmatch(f.get("/metrics"))
	require.NotNil(f.T, found, "%s %s", metric, result)
	n, err := strconv.Atoi(found[1])
	require.NoError(f.T, err)
	return n
}

func (f *fixture) awaitMore(metric, result string) {
	before := f.count(metric, result)
	testenv.Until(f.T, metric+" "+result+" grows", func() bool { return f.count(metric, result) >= before+2 })
}

func TestTheConditionFollowsTheEndpointAndIsWrittenOnlyWhenItChanges(t *testing.T) {
	f := newFixture(t)
	f.plant("False", "Old", "old")
	other := f.condition("Other")
	f.serve.Store(new(answer(503, "warming up")))
	f.start()
	f.await("^False EndpointNotReady: .*503: warming up$")
	assert.Equal(t, longAgo, f.ours().LastTransitionTime.UTC(), "the status is as it was")

	f.serve.Store(new(answer(200, "")))
	f.await("^True EndpointOK")
	assert.True(t, f.ours().LastTransitionTime.After(longAgo))
	f.awaitMore("condition_writes", "skipped")

	f.endpoint.Listener.Close()
	f.await("^False EndpointConnectionError: .*connection refused$")
	f.awaitMore("condition_writes", "skipped")

	assert.Equal(t, other, f.condition("Other"))
	// A check that is under way as the listener closes has a cause of its own.
	assert.Contains(t, []int{3, 4}, f.count("condition_writes", "success"))
	assert.Zero(t, f.count("condition_writes", "error"))
	for _, result := range []string{"healthy", "unhealthy", "error"} {
		assert.Positive(t, f.count("checks", result), result)
	}
	assert.Regexp(t, `node_readiness_reporter_build_info{version=".+"} 1\n(?s:.*)node_readiness_reporter_check_duration_seconds_count [1-9]`, f.get("/metrics"))
	assert.Equal(t, "ok", f.get("/healthz"))
}

func TestAHeartbeatMovesOnlyItsOwnTime(t *testing.T) {
	f := newFixture(t)
	f.plant("True", "EndpointOK", "the endpoint answered 200")
	f.start("HEARTBEAT_PERIOD=1s")
	for range 2 {
		last := f.ours().LastHeartbeatTime.Time
		testenv.Until(t, "the next heartbeat", func() bool { return f.ours().LastHeartbeatTime.After(last) })
	}
	assert.Equal(t, longAgo, f.ours().LastTransitionTime.UTC())
}

func TestAShutdownInTheMiddleOfACheckLeavesTheCondition(t *testing.T) {
	f := newFixture(t)
	f.plant("True", "EndpointOK", "planted")
	before := f.ours()
	var asked atomic.Bool
	f.serve.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		<-r.Context().Done()
	})))
	f.start("CHECK_INTERVAL=1h")
	testenv.Until(t, "the check at start-up", asked.Load)
	require.NoError(t, syscall.Kill(f.process.PID(), syscall.SIGTERM))
	f.process.Succeeds()
	assert.Equal(t, before, f.ours())
}

func TestAConflictIsRetriedAndTheOtherWriteKept(t *testing.T) {
	f := newFixture(t)
	config, updates := rest.CopyConfig(f.Cluster.Config), 0
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return testenv.RoundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodPut {
				if updates++; updates <= 3 {
					f.plant("False", "Old", fmt.Sprint(updates))
				}
			}
			return next.RoundTrip(r)
		})
	})
	wanted := corev1.NodeCondition{Type: "example.com/Up", Status: "True", Reason: "New", Message: "new"}
	written, err := nodecondition.Publish(t.Context(), kubernetes.NewForConfigOrDie(config).CoreV1().Nodes(), f.Namespace, wanted, time.Hour)
	require.NoError(t, err)
	assert.True(t, written)
	assert.Equal(t, "True New: new", summary(f.ours()))
	assert.Equal(t, "theirs", f.condition("Other").Message)
}

func TestItActsAsItsNodeAndOutlastsARefusal(t *testing.T) {
	f := newFixture(t)
	f.start("IMPERSONATE_NODE=true")
	f.process.AwaitOutput("ERROR", "forbidden", "system:node:"+f.Namespace)
	f.awaitMore("condition_writes", "error")
	assert.Empty(t, f.ours())

	f.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAMESPACE},
		rules: [{apiGroups: [""], resources: [nodes, nodes/status], verbs: [get, update]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAMESPACE},
		roleRef: {kind: ClusterRole, name: NAMESPACE}, subjects: [{kind: User, name: "system:node:NAMESPACE"}]}`)
	f.await("^True")
}

func TestBadVariablesExitWithOne(t *testing.T) {
	f := newFixture(t)
	for variable, want := range map[string]string{
		"NODE_NAME=":           "NODE_NAME is not set",
		"CHECK_ENDPOINT=agent": "CHECK_ENDPOINT is not an http",
		"KUBECONFIG=absent":    "finding the cluster",
		"METRICS_BIND_ADDRESS=" + f.endpoint.Listener.Addr().String(): "METRICS_BIND_ADDRESS: listen",
	} {
		process := testenv.Start(t, f.command(variable))
		assert.Equal(t, 1, process.Wait(), variable)
		assert.Contains(t, process.Output(), want)
	}
}

func TestTheShippedBase(t *testing.T) {
	f := newFixture(t)
	f.InstallBase("readiness-reporter")
	daemons, err := f.client.AppsV1().DaemonSets("kube-system").Get(t.Context(), "readiness-reporter", metav1.GetOptions{})
	require.NoError(t, err)
	pod := daemons.Spec.Template.Spec
	assert.ElementsMatch(t, []corev1.Toleration{{Operator: "Exists", Effect: "NoSchedule"}, {Operator: "Exists", Effect: "NoExecute"}}, pod.Tolerations)
	assert.Equal(t, new(true), pod.Containers[0].SecurityContext.RunAsNonRoot)
	role, err := f.client.RbacV1().ClusterRoles().Get(t.Context(), "readiness-reporter", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get"}},
		{APIGroups: []string{""}, Resources: []string{"nodes/status"}, Verbs: []string{"update"}},
	}, role.Rules)

	f.start("KUBECONFIG=" + f.KubeconfigOf("system:serviceaccount:kube-system:"+pod.ServiceAccountName))
	f.await("^True")
}
