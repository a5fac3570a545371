package stages_test

import (
	"bufio"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

const manual = "annotations: {crdlink.dev/manual-status: 'true'}"

var nodes = corev1.SchemeGroupVersion.WithResource("nodes")

func TestPodBecomesReadyInOneWrite(t *testing.T) {
	w := sharedWorld(t)
	watch, err := w.client.CoreV1().Pods(w.namespace).Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(t, err)
	defer watch.Stop()
	w.pod("web", "", "nodeName: node-0, initContainers: [{name: 'y', image: '123'}, {name: sidecar, image: proxy, restartPolicy: Always}]")
	w.awaitCondition(pods, "web", "Ready", "True")

	<-watch.ResultChan()
	status := (<-watch.ResultChan()).Object.(*corev1.Pod).Status
	assert.Equal(t, corev1.PodRunning, status.Phase)
	assert.Equal(t, "127.0.0.1", status.HostIP)
	assert.Regexp(t, `^10\.128\.`, status.PodIP)
	require.Len(t, status.InitContainerStatuses, 2)
	assert.NotNil(t, status.InitContainerStatuses[0].State.Terminated)
	assert.NotNil(t, status.InitContainerStatuses[1].State.Running)
	assert.NotEmpty(t, status.ContainerStatuses[0].ContainerID)
}

func TestJobCompletes(t *testing.T) {
	w := sharedWorld(t)
	w.apply(jobWithInitContainer)
	w.awaitCondition(jobs, "migrate", "Complete", "True")
	assert.Contains(t, w.kubectl("logs", "job/migrate", "-c", "main"), "container main exited with code 0 (Completed)\n")
}

func TestLogFollowsAPodUntilItIsDeleted(t *testing.T) {
	w := sharedWorld(t)
	w.pod("web", "", "")
	w.awaitCondition(pods, "web", "Ready", "True")
	stream, err := w.client.CoreV1().Pods(w.namespace).GetLogs("web", &corev1.PodLogOptions{Follow: true}).Stream(t.Context())
	require.NoError(t, err)
	defer stream.Close()
	reader, prefix := bufio.NewReader(stream), "[simulated] pod "+w.namespace+"/web: container main "
	first, err := reader.ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, prefix+"is running app:1 and is ready\n", first)

	output, err := w.tryKubectl("", "exec", "web", "--", "true")
	assert.Error(t, err)
	assert.Contains(t, output, "this pod is simulated")

	w.delete(pods, "web")
	rest, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Regexp(t, `^(.*is stopping\n)?.*exited with code 143 \(Error\)\n$`, string(rest))
	w.awaitGone(pods, "web")
}

func TestManualPodIsLeftAloneUntilReleased(t *testing.T) {
	w := sharedWorld(t)
	w.pod("held", manual, "nodeName: node-0")
	w.pod("doomed", manual, "nodeName: node-0")
	w.pod("unschedulable", "", "nodeSelector: {disk: none}")
	w.awaitCondition(pods, "unschedulable", "PodScheduled", "False")
	w.pod("later", "", "")
	w.awaitCondition(pods, "later", "Ready", "True")
	w.awaitField(pods, "held", "Pending", "status", "phase")
	w.awaitField(pods, "unschedulable", "Pending", "status", "phase")

	w.patch(pods, "doomed", `{"status": {"phase": "Running", "containerStatuses": [{"name": "main", "restartCount": 1,
		"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 3}}}]}}`, "status")
	assert.Contains(t, w.kubectl("logs", "doomed"), "exited with code 3 and is waiting (CrashLoopBackOff)")
	w.delete(pods, "doomed")
	w.awaitGone(pods, "doomed")

	w.patch(pods, "held", `{"metadata": {"annotations": null}}`)
	w.awaitCondition(pods, "held", "Ready", "True")
}

func TestReadinessGateIsLeftToItsOwner(t *testing.T) {
	w := sharedWorld(t)
	w.pod("gated", "", "readinessGates: [{conditionType: example.com/lb}]")
	w.awaitCondition(pods, "gated", "Ready", "False")
	for _, status := range []string{"True", "False"} {
		w.kubectl("patch", "pod", "gated", "--subresource=status", "-p", `{"status": {"conditions": [{"type": "example.com/lb", "status": "`+status+`"}]}}`)
		w.awaitCondition(pods, "gated", "Ready", status)
	}
}

func TestFinalizerHoldsAStoppedPod(t *testing.T) {
	w := sharedWorld(t)
	w.pod("kept", "finalizers: [example.com/hold]", "")
	w.awaitCondition(pods, "kept", "Ready", "True")
	w.delete(pods, "kept")
	pod := w.awaitField(pods, "kept", 0, "metadata", "deletionGracePeriodSeconds")
	assert.Equal(t, "Failed", objects.String(pod.Object, "status", "phase"))
	w.patch(pods, "kept", `{"metadata": {"finalizers": null}}`)
	w.awaitGone(pods, "kept")
}

func TestNodeIsKeptAliveAndItsPodsOutliveIt(t *testing.T) {
	w := sharedWorld(t)
	w.apply("{apiVersion: v1, kind: Node, metadata: {name: NAMESPACE}, spec: {unschedulable: true}}")
	w.awaitCondition(nodes, w.namespace, "Ready", "True")
	w.pod("web", "", "nodeName: NAMESPACE")
	w.awaitCondition(pods, "web", "Ready", "True")
	assert.Contains(t, w.kubectl("logs", "web"), "is ready")

	// What the controller manager does when a laptop wakes up.
	w.patch(nodes, w.namespace, `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`, "status")
	w.kubectl("patch", "pod", "web", "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`)
	node := w.awaitCondition(nodes, w.namespace, "Ready", "True")
	assert.Equal(t, "127.0.0.1", objects.Find(objects.List(node.Object, "status", "addresses"), "type", "InternalIP")["address"])
	w.awaitCondition(pods, "web", "Ready", "True")

	// What a restart on another port finds.
	port := []string{"status", "daemonEndpoints", "kubeletEndpoint", "Port"}
	w.patch(nodes, w.namespace, `{"status": {"daemonEndpoints": {"kubeletEndpoint": {"Port": 1}}}}`, "status")
	w.awaitField(nodes, w.namespace, objects.Field(node.Object, port...), port...)

	leases := w
	leases.namespace = corev1.NamespaceNodeLease
	leases.await(coordinationv1.SchemeGroupVersion.WithResource("leases"), "node-0", func(c *assert.CollectT, lease map[string]any) {
		assert.Greater(c, objects.String(lease, "spec", "renewTime"), objects.String(lease, "spec", "acquireTime"))
	})

	w.delete(nodes, w.namespace)
	w.delete(pods, "web")
	w.awaitGone(pods, "web")
}

func TestStageWithoutAWeightWinsOverTheBuiltinOnes(t *testing.T) {
	w := sharedWorld(t)
	w.stage("reject", `
  resourceRef: {kind: Pod}
  selector:
    matchLabels: {rejected: NAMESPACE}
    matchExpressions: [{key: .status.phase, operator: In, values: [Pending]}]
  next: {statusTemplate: 'phase: Failed'}`)
	for i := range 12 {
		w.pod(fmt.Sprint("web-", i), "labels: {rejected: NAMESPACE}", "nodeName: node-0")
	}
	for i := range 12 {
		w.awaitField(pods, fmt.Sprint("web-", i), "Failed", "status", "phase")
	}
}

func onPodsLabelled(value string) string {
	return "\n  resourceRef: {kind: Pod}\n  selector: {matchLabels: {" + value + ": NAMESPACE}}\n  "
}

func TestBuiltinStagesFollowOneThatOnlyAdds(t *testing.T) {
	w := sharedWorld(t)
	for name, actions := range map[string]string{
		"finalizer":      "next: {finalizers: {add: [{value: example.com/hold}]}}",
		"event":          "next: {event: {type: Normal, reason: Seen}}",
		"label":          "steps: [{patch: {root: metadata, template: 'labels: {seen: x}'}}]",
		"no-subresource": "steps: [{patch: {root: status, template: 'phase: Failed'}}]",
	} {
		w.stage(name, onPodsLabelled(name)+actions)
		w.pod(name, "labels: {"+name+": NAMESPACE}", "nodeName: node-0")
		w.awaitCondition(pods, name, "Ready", "True")
		w.delete(pods, name)
		if name == "finalizer" {
			w.awaitField(pods, name, 0, "metadata", "deletionGracePeriodSeconds")
		} else {
			w.awaitGone(pods, name)
		}
	}
	assert.Contains(t, w.awaitEvent("no-subresource", "StageIdle").Message, "subresource of its patch")
}

func TestStageThatHoldsAPodSaysSo(t *testing.T) {
	w := sharedWorld(t)
	for name, actions := range map[string]string{"misspelt": "next: {statusTemplate: 'phaze: Failed'}", "empty": ""} {
		w.stage(name, onPodsLabelled(name)+actions)
		w.pod(name, "labels: {"+name+": NAMESPACE}", "nodeName: node-0")
		assert.Contains(t, w.awaitEvent(name, "StageIdle").Message, "changed nothing; the built-in Stages wait")
		w.pod(name+"-witness", "", "nodeName: node-0")
		w.awaitCondition(pods, name+"-witness", "Ready", "True")
		w.awaitField(pods, name, "Pending", "status", "phase")
	}
}
