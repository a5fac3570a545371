package sandbox_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

// countConnections listens on loopback, where the API server could reach it if the router let it.
func countConnections(t *testing.T) (port int, count *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	count = &atomic.Int32{}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			count.Add(1)
			_ = conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, count
}

// configMapWebhook sees the ConfigMaps of the world's namespace that have the label hook=service.
func configMapWebhook(service string, port int) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %[1]s.example.test},
  webhooks: [{name: %[1]s.example.test, admissionReviewVersions: [v1], sideEffects: None,
    clientConfig: {service: {namespace: NAMESPACE, name: %[1]s, port: %[2]d}},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}, objectSelector: {matchLabels: {hook: %[1]s}},
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}]}`, service, port)
}

func TestTheAPIServerReachesOnlyItsKubeletEndpoint(t *testing.T) {
	port, connections := countConnections(t)
	// A user's HTTP proxy must neither be used nor hide what was asked for.
	t.Setenv("HTTPS_PROXY", fmt.Sprintf("http://127.0.0.1:%d", port))
	t.Setenv("HTTP_PROXY", os.Getenv("HTTPS_PROXY"))
	// The folder's path is longer than a Unix socket's may be.
	parent := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	require.NoError(t, os.Mkdir(parent, 0o700))
	cluster := testenv.Sandbox(t, sandbox.Options{Dir: filepath.Join(parent, "sandbox")})
	w := testenv.NewWorld(t, cluster)
	client := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1()

	w.Apply("{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {containers: [{name: app, image: app}]}}",
		"{apiVersion: v1, kind: Service, metadata: {name: external}, spec: {type: ExternalName, externalName: localhost}}",
		"{apiVersion: v1, kind: Service, metadata: {name: manual}, spec: {ports: [{port: 443}]}}",
		"{apiVersion: v1, kind: Node, metadata: {name: other, annotations: {crdlink.dev/manual-status: 'true'}}, spec: {unschedulable: true}}",
		"{apiVersion: v1, kind: Pod, metadata: {name: elsewhere}, spec: {nodeName: other, containers: [{name: app, image: app}]}}",
		configMapWebhook("external", port), configMapWebhook("manual", 443))
	w.Await("Pod", "app", testenv.HasCondition("Ready", "True"))
	w.Await("Pod", "elsewhere", testenv.HasCondition("Ready", "True"))

	create := func(hook string) func() error {
		return func() error {
			_, err := client.ConfigMaps(w.Namespace).Create(t.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{GenerateName: "a-", Labels: map[string]string{"hook": hook}},
			}, metav1.CreateOptions{})
			return err
		}
	}
	logs := func(pod string) error {
		return client.Pods(w.Namespace).GetLogs(pod, &corev1.PodLogOptions{}).Do(t.Context()).Error()
	}
	// An ExternalName of localhost comes first: it shows that the router is in the way, before any Service's address is at stake.
	refusals := []struct {
		request func() error
		want    string
	}{
		{create("external"), fmt.Sprintf("502 the sandbox does not connect to localhost:%d, the ExternalName of Service NAMESPACE/external", port)},
		{create("manual"), "502 the sandbox does not connect to Service NAMESPACE/manual: it has no selector, and hand-written Endpoints"},
		{func() error {
			return client.RESTClient().Get().Namespace(w.Namespace).Resource("pods").Name("app:8080").SubResource("proxy").Do(t.Context()).Error()
		}, "502 the sandbox does not connect to pod NAMESPACE/app: it runs no containers"},
		{func() error {
			w.Patch("Node", "other", fmt.Sprintf(`{"status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
				"daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`, port), "status")
			return logs("elsewhere")
		}, fmt.Sprintf("502 the sandbox does not connect to 127.0.0.1:%d: that is neither", port)},
	}
	check := func() {
		for _, refusal := range refusals {
			require.EventuallyWithT(t, func(t *assert.CollectT) {
				assert.ErrorContains(t, refusal.request(), w.Expand(refusal.want))
			}, waitLimit, pollInterval)
		}
		require.NoError(t, logs("app"))
		require.Zero(t, connections.Load())
	}
	check()
	require.NoError(t, cluster.RestartAPIServer(t.Context()))
	check()
}
