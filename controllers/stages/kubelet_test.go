package stages_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages"
	"github.com/crdlink/crdlink/internal/kube/hostroute"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

func (w world) applyRule(kind, name, spec string) {
	w.Helper()
	output, err := w.tryKubectl(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: %s}", v1alpha1.GroupVersion, kind, name, spec), "apply", "-f", "-")
	require.NoError(w, err, output)
}

func (w world) awaitOutput(pattern string, args ...string) {
	w.Helper()
	w.eventually(func(c *assert.CollectT) {
		output, _ := w.tryKubectl("", args...)
		assert.Regexp(c, pattern, output)
	})
}

// shouter answers in capitals, and only once the request has ended.
func shouter(t *testing.T) *net.TCPAddr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			request, _ := io.ReadAll(conn)
			_, _ = io.WriteString(conn, strings.ToUpper(string(request)))
			_ = conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr)
}

func (w world) forward(pod, request string) string {
	kubectl := testenv.Start(w, exec.Command(testenv.Tool(w, "kubectl"), "--kubeconfig", w.cluster.Kubeconfig, "--cache-dir", w.TempDir(), "-n", w.namespace, "port-forward", pod, ":80"))
	kubectl.AwaitOutput("Forwarding from 127.0.0.1")
	conn, err := net.Dial("tcp", regexp.MustCompile(`127.0.0.1:\d+`).FindString(kubectl.Output()))
	require.NoError(w, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(w.Context(), testenv.Timeout)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, err = io.WriteString(conn, request)
	require.NoError(w, err)
	require.NoError(w, conn.(*net.TCPConn).CloseWrite())
	answer, err := io.ReadAll(conn)
	require.NoError(w, err)
	return string(answer)
}

func TestObjectsReachOnlyWhatTheFlagsAllow(t *testing.T) {
	t.Parallel()
	folder, target := t.TempDir(), shouter(t)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "web.log"), []byte("2030-01-01T00:00:00Z stdout F from a file\n"), 0o600))
	w := newWorld(t, testenv.Sandbox(t, sandbox.Options{AllowHostFiles: []string{folder}, AllowHostDial: []string{target.String()}}))
	w.pod("web", "", "")
	w.pod("hosted", "labels: {app: hosted}", "")
	w.awaitCondition(pods, "web", "Ready", "True")
	w.awaitCondition(pods, "hosted", "Ready", "True")
	const reasons = "-o=jsonpath={.status.observedGeneration} {.status.conditions[*].reason}"

	w.applyRule("Logs", "web", "{logs: [{logsFile: /etc/hostname}]}")
	w.applyRule("ClusterPortForward", "all", fmt.Sprintf("{selector: {matchNames: [web]}, forwards: [{target: {address: localhost, port: %d}}]}", target.Port))
	w.awaitOutput("1 HostAccessDenied HostAccessDenied", "get", "logs/web", reasons)
	w.awaitOutput("1 HostAccessDenied HostAccessDenied", "get", "clusterportforward/all", reasons)
	assert.Contains(t, w.kubectl("logs", "web"), "[simulated]")
	w.awaitOutput("this pod is simulated", "port-forward", "web", ":80")

	w.applyRule("Logs", "web", "{logs: [{logsFile: "+folder+"/web.log}]}")
	w.applyRule("ClusterPortForward", "all", fmt.Sprintf("{selector: {matchNames: [web]}, forwards: [{target: {address: 127.0.0.1, port: %d}}]}", target.Port))
	w.awaitOutput("^2 Loaded$", "get", "logs/web", reasons)
	w.awaitOutput("^2 Loaded$", "get", "clusterportforward/all", reasons)
	assert.Equal(t, "from a file\n", w.kubectl("logs", "web"))
	assert.Equal(t, "HELLO", w.forward("web", "hello"))

	for _, name := range []string{"first", "second"} {
		w.applyRule("Metric", name, "{path: /metrics-same, metrics: []}")
	}
	w.awaitOutput("is for the same pod or path", "get", "metric/second")
	w.awaitOutput(`only while there is a node called "first"`, "get", "metric/first")

	route := hostroute.Route{Workload: "Deployment hosted", PodLabels: map[string]string{"app": "hosted"}, Moved: map[int32]int32{80: int32(target.Port)}}
	_, err := w.client.CoreV1().ConfigMaps(w.namespace).Create(t.Context(), route.ConfigMap(w.namespace), metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Equal(t, "NO RULE", w.forward("hosted", "no rule"))
}

func TestTopNeedsNoSetUp(t *testing.T) {
	w := sharedWorld(t)
	w.pod("web", "annotations: {kwok.x-k8s.io/usage-cpu: 250m}", "")
	w.awaitOutput(`web +250m +1Mi`, "top", "pods")
	assert.Contains(t, w.kubectl("top", "nodes"), "node-0")

	w.applyRule("ResourceUsage", "web", `{usages: [{usage: {cpu: {expression: 'Quantity(pod.metadata.labels.cpu)'}, memory: {value: 2Gi}}}]}`)
	w.awaitOutput(`web +0m +2048Mi`, "top", "pods")
	assert.Contains(t, w.awaitEvent("web", "UsageFailed").Message, "spec.usages[0].usage.cpu.expression")
}

func TestAUsersMetricsServerMayComeAndGo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Sandbox(t, sandbox.Options{}))
	assert.Contains(t, w.kubectl("top", "nodes"), "node-0")
	const name, service = "apiservice/v1beta1.metrics.k8s.io", "-o=jsonpath={.spec.service.name}"
	w.eventually(func(c *assert.CollectT) {
		output, err := w.tryKubectl(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1beta1.metrics.k8s.io}, spec: {group: metrics.k8s.io,
			version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true, service: {namespace: kube-system, name: theirs}}}`, "apply", "--server-side", "-f", "-")
		assert.NoError(c, err, output)
	})
	assert.Equal(t, "theirs", w.kubectl("get", name, service))
	w.kubectl("delete", name, "--wait=false")
	w.awaitOutput("node-0", "top", "nodes")
}

func TestKwoksKubeletExamples(t *testing.T) {
	t.Parallel()
	examples := testenv.Shared(t, "stages/kwok-kubelet")
	set, err := stages.Load(examples)
	require.NoError(t, err)
	assert.Empty(t, set.Warnings)

	w := newWorld(t, testenv.Sandbox(t, sandbox.Options{}))
	w.kubectl("apply", "--validate=strict", "-f", examples)
	w.pod("web", "annotations: {kwok.x-k8s.io/usage-memory: 3Ki}", "")
	w.awaitOutput(`container_memory_working_set_bytes{container="main",namespace="`+w.namespace+`",pod="web"} 3072(?s).*node_cpu_usage_seconds_total [0-9]`,
		"get", "--raw", "/api/v1/nodes/node-0/proxy/metrics/nodes/node-0/metrics/resource")
}

// The Stages are taken from the manual.
func TestTheStagesThatMendOthersSets(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "reference", "stages.md"))
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(manual), "## Where kwok's sets differ")
	file := filepath.Join(t.TempDir(), "mending.yaml")
	require.NoError(t, os.WriteFile(file, []byte(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(section)[1]), 0o600))
	w := newWorld(t, testenv.Sandbox(t, sandbox.Options{StageFiles: []string{testenv.Shared(t, "stages/kwok/pod/fast"), file}}))
	w.pod("web", "", "")
	w.awaitCondition(pods, "web", "Ready", "True")
	w.patch(pods, "web", `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`, "status")
	w.awaitCondition(pods, "web", "Ready", "True")
	w.patch(pods, "web", `{"status": {"phase": "Succeeded"}}`, "status")
	w.awaitCondition(pods, "web", "Ready", "False")
}
