package staticpods

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/sandbox/detector"
	"github.com/crdlink/crdlink/internal/testenv"
)

var monitorFile = filepath.Join(testenv.Root(), "config", "static-pod-gate", "monitor.json")

// gate is a cluster with config/static-pod-gate in it.
type gate struct {
	cluster *sandbox.Cluster
	client  kubernetes.Interface
	// asDetector is the flag that leaves the check only the shipped role.
	asDetector string
}

func TestTheShippedGate(t *testing.T) {
	w := testenv.NewWorld(t, testenv.Sandbox(t, sandbox.Options{Bare: true}))
	w.InstallController("nodereadiness", "readiness.node.x-k8s.io")
	w.InstallBase("static-pod-gate")
	g := gate{w.Cluster, kubernetes.NewForConfigOrDie(w.Cluster.Config), "--kubeconfig=" + w.KubeconfigOf("system:serviceaccount:kube-system:static-pod-detector")}
	t.Run("only a live mirror pod on the node counts", g.testMirrors)
	t.Run("the line is cut to fit", g.testLongLine)
	t.Run("the stand-in publishes each outcome", g.testStandIn)
	t.Run("the DaemonSet", g.testDaemonSet)
	t.Run("the rule", g.testRule)
}

func node(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {name: %[1]s}}}", name)
}

const mirrorMark = "kubernetes.io/config.mirror: outdated, kubernetes.io/config.hash: outdated"

func podOn(node, name, annotations string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {%s}}, spec: {nodeName: %s, containers: [{name: c, image: i}]}}", name, annotations, node)
}

func (g gate) testMirrors(t *testing.T) {
	w, elsewhere := testenv.NewWorld(t, g.cluster), testenv.NewWorld(t, g.cluster)
	files := map[string]string{}
	for _, name := range []string{"a", "b"} {
		files[name] = podNamed(name + "\n  uid: current\n  namespace: " + w.Namespace)
	}
	dir := folder(t, files)
	check := func(kubeconfig string) string {
		return strings.ReplaceAll(outcome(t, command(t, "--manifest-dir", dir, "--node-name=N1", kubeconfig)), w.Namespace+"/", "")
	}
	remove := func(pod string) {
		require.NoError(t, g.client.CoreV1().Pods(w.Namespace).Delete(t.Context(), pod, *metav1.NewDeleteOptions(0)))
	}

	w.Apply(node("n1"), node("n2"), podOn("n1", "a-n1", ""), podOn("n2", "b-n1", mirrorMark), podOn("n1", "extra-n1", mirrorMark))
	elsewhere.Apply(podOn("n1", "a-n1", mirrorMark))
	assert.Equal(t, "1 | 2 missing: a-n1, b-n1", check(g.asDetector), "no mark, another node, another namespace")

	remove("a-n1")
	remove("b-n1")
	w.Apply(podOn("n1", "a-n1", mirrorMark))
	assert.Equal(t, "1 | 1 missing: b-n1", check(g.asDetector))

	w.Apply(podOn("n1", "b-n1", mirrorMark))
	w.Patch("Pod", "b-n1", `{"status": {"phase": "Failed"}}`, "status")
	assert.Equal(t, "0 | 0 missing of 2", check(g.asDetector), "whatever the hash and the phase")
	assert.Equal(t, "2 | cannot tell: listing the node's pods: Forbidden", check("--kubeconfig="+w.KubeconfigOf("nobody")))

	w.Hold("Pod", "a-n1")
	w.Delete("Pod", "a-n1")
	assert.Equal(t, "1 | 1 missing: a-n1", check(g.asDetector), "terminating")
}

func (g gate) testLongLine(t *testing.T) {
	files := map[string]string{}
	for i := range 12 {
		files[fmt.Sprint(i)] = podNamed(fmt.Sprintf("'%c'", 'z'-i))
	}
	assert.Equal(t, "1 | 12 missing: default/o-node, default/p-node, default/q-node, default/r-node, d...",
		outcome(t, command(t, "--manifest-dir", folder(t, files), g.asDetector)))
}

func (g gate) testStandIn(t *testing.T) {
	w := testenv.NewWorld(t, g.cluster)
	w.Apply(node("gated"), node("free"))
	conditions := func(node string) (found []string) {
		got, err := g.client.CoreV1().Nodes().Get(t.Context(), node, metav1.GetOptions{})
		require.NoError(t, err)
		for _, c := range got.Status.Conditions {
			if c.Type == "StaticPodsMissing" {
				found = append(found, fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message))
			}
		}
		return found
	}
	await := func(want string) {
		testenv.Until(t, "the condition is "+want, func() bool { return strings.HasPrefix(strings.Join(conditions("gated"), ""), want) })
	}
	monitor, err := detector.ReadMonitor(monitorFile)
	require.NoError(t, err)
	dir := filepath.Join(t.TempDir(), "mounted")
	standIn := detector.Detector{Monitor: monitor, Command: command(t, "--manifest-dir", dir, g.asDetector).Args, Selector: "name=gated", Interval: 50 * time.Millisecond, Out: io.Discard}
	defer testenv.Background(t, func(ctx context.Context) error { return standIn.Run(ctx, g.cluster.Config) })()

	await("Unknown AllMirrored: cannot tell: no folder")
	require.NoError(t, os.Symlink(folder(t, map[string]string{"a": podNamed("a\n  namespace: " + w.Namespace)}), dir))
	await(w.Expand("True MirrorPodsAbsent: 1 missing: NAMESPACE/a-gated"))
	w.Apply(podOn("gated", "a-gated", mirrorMark))
	await("False AllMirrored: Every static pod has its mirror pod")
	assert.Empty(t, conditions("free"))
}

func (g gate) testDaemonSet(t *testing.T) {
	daemons, err := g.client.AppsV1().DaemonSets("kube-system").Get(t.Context(), "static-pod-detector", metav1.GetOptions{})
	require.NoError(t, err)
	pod := daemons.Spec.Template.Spec
	container := pod.Containers[0]
	assert.Equal(t, "static-pod-detector", pod.ServiceAccountName)
	assert.ElementsMatch(t, []corev1.Toleration{{Operator: "Exists", Effect: "NoSchedule"}, {Operator: "Exists", Effect: "NoExecute"}}, pod.Tolerations)
	assert.Equal(t, "NODE_NAME=spec.nodeName", container.Env[0].Name+"="+container.Env[0].ValueFrom.FieldRef.FieldPath)
	assert.Equal(t, new(int64(0)), container.SecurityContext.RunAsUser)
	assert.Contains(t, container.Command, "--config.custom-plugin-monitor=/config/monitor.json")
	assert.Equal(t, []corev1.VolumeMount{
		{Name: pod.Volumes[0].Name, MountPath: "/config", ReadOnly: true},
		{Name: pod.Volumes[1].Name, MountPath: "/etc/kubernetes/manifests", ReadOnly: true},
	}, container.VolumeMounts)
	assert.Equal(t, &corev1.HostPathVolumeSource{Path: "/etc/kubernetes/manifests", Type: new(corev1.HostPathDirectory)}, pod.Volumes[1].HostPath)

	mounted, err := g.client.CoreV1().ConfigMaps("kube-system").Get(t.Context(), pod.Volumes[0].ConfigMap.Name, metav1.GetOptions{})
	require.NoError(t, err)
	assert.YAMLEq(t, `
plugin: custom
source: static-pod-monitor
metricsReporting: true
pluginConfig: {invoke_interval: 10s, timeout: 5s, max_output_length: 80, concurrency: 1,
  enable_message_change_based_condition_update: true, skip_initial_status: true}
conditions: [{type: StaticPodsMissing, reason: AllMirrored, message: Every static pod has its mirror pod}]
rules: [{type: permanent, condition: StaticPodsMissing, reason: MirrorPodsAbsent, path: /usr/local/bin/static-pod-check, args: [], timeout: 5s}]
`, mounted.Data["monitor.json"])
}

func (g gate) testRule(t *testing.T) {
	stored, err := g.client.CoreV1().RESTClient().Get().AbsPath("/apis/readiness.node.x-k8s.io/v1alpha1/nodereadinessrules/static-pods-ready").
		SetHeader("Accept", "application/json").DoRaw(t.Context())
	require.NoError(t, err)
	var rule struct{ Spec json.RawMessage }
	require.NoError(t, json.Unmarshal(stored, &rule))
	assert.YAMLEq(t, `
enforcementMode: bootstrap-only
conditions: [{type: StaticPodsMissing, requiredStatus: "False"}]
taint: {key: readiness.k8s.io/static-pods-ready, effect: NoSchedule}
nodeSelector: {matchLabels: {kubernetes.io/os: linux}}
`, string(rule.Spec))
}
