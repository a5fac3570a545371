//go:build long && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/sandbox/registry"
	"github.com/crdlink/crdlink/internal/testenv"
)

func ownProgram(t *testing.T, name string) registry.File {
	return testenv.Program(t, testenv.Binary(t, name), "/usr/local/bin/"+name)
}

// inCluster has the Tiltfile's controller run from config/deploy, in an image that is laid out as config/Dockerfile's.
func (p *realProject) inCluster() {
	image := p.sandbox.Push("crdlink:test", testenv.Image(p.t, nil, ownProgram(p.t, "crdlink-controllers")))
	p.edit("Tiltfile", "args = []", fmt.Sprintf("image = %q", image))
}

func (p *realProject) assertWithinItsRole(controller string) {
	log := p.kubectl("logs", "-n", "crdlink-"+controller, "deployment/crdlink-"+controller)
	assert.Contains(p.t, log, controller+" Running")
	assert.NotContains(p.t, log, "forbidden")
}

func TestRealPodsOfAGroupAreUpdatedInPlaceAndFindEachOther(t *testing.T) {
	p := newRealProject(t, "rolegroups")
	p.inCluster()
	p.edit("Tiltfile", "echo example.invalid/operator:", "echo "+p.sandbox.Registry+"/server:")
	for _, version := range []string{"one", "two"} {
		p.sandbox.Push("server:"+version, serverImage(t, version))
	}
	tilt := p.up()
	tilt.await("model", green)
	before := p.List("Pod", "")
	require.Len(t, before, 6)
	p.awaitInPod("model-decode-0", "model-prefill-1-0.s-model-prefill", "cat", "/etc/rbg/config.yaml")
	p.awaitInPod("model-decode-0", "one", "podprogram", "get", "http://model-prefill-1-0.s-model-prefill:8080/version")
	p.awaitInPod("model-prefill-1-1", "one", "sh", "-c", `podprogram get "http://$RBG_LWP_LEADER_ADDRESS:8080/version"`)

	p.write("version", "two")
	tilt.AwaitOutput("Using image", "server:two")
	tilt.AwaitOutput("model │ Ready: ")
	for _, pod := range before {
		assert.Equal(t, "two", p.exec(pod.GetName(), "cat", "/version").Succeeds().Output(), pod.GetName())
		assert.Equal(t, fmt.Sprint(pod.GetUID(), " 1"), p.kubectl("get", "pod", pod.GetName(), "-o=jsonpath={.metadata.uid} {.status.containerStatuses[0].restartCount}"))
	}
	tilt.await("model", green)
	p.assertWithinItsRole("rolegroups")

	tilt.Stop()
	p.down().Succeeds()
	assert.Nil(t, p.Get("CRD", "rolebasedgroups.workloads.x-k8s.io"))
}

// The detector is a stand-in for node-problem-detector, which runs the real check under the real DaemonSet and role.
func TestRealPodsWaitUntilTheKubeletHasMirroredAStaticPod(t *testing.T) {
	p := newRealProject(t, "nodereadiness")
	server := p.sandbox.Push("server:one", serverImage(t, "one"))
	detector := p.sandbox.Push("detector:test", testenv.Image(t, nil, podProgram(t), ownProgram(t, "static-pod-check"), testenv.Script("/node-problem-detector", "exec podprogram detect")))
	p.write("Tiltfile", "load('CHECKOUT/extensions/nodereadiness/Tiltfile', 'node_readiness_controller', 'static_pod_gate')\n"+
		"node_readiness_controller(args = [])\nstatic_pod_gate(image='"+detector+"')\n")
	p.inCluster()
	// The API server refuses the mirror until its namespace exists.
	static := fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: shipper, namespace: late}, spec: {containers: [{name: main, image: %q}]}}", server)
	manifest := filepath.Join(p.sandbox.Cluster.Dir, "manifests", "shipper.yaml")
	require.NoError(t, os.WriteFile(manifest, []byte("---\n"+static), 0o644))
	nodeHas := func(part string) func(*unstructured.Unstructured) bool {
		return func(node *unstructured.Unstructured) bool { return strings.Contains(fmt.Sprint(node.Object), part) }
	}

	p.ci().Succeeds()
	p.Await("Node", "real-0", nodeHas("1 missing: late/shipper-real-0"), nodeHas("key:readiness.k8s.io/static-pods-ready"))
	p.Apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: workload}, spec: {containers: [{name: main, image: %q}]}}", server))
	p.Await("Pod", "workload", testenv.HasCondition("PodScheduled", "False"))

	p.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: late}}")
	// Without an edit, the kubelet would try again only after a minute.
	draft := filepath.Join(filepath.Dir(manifest), ".draft")
	require.NoError(t, os.WriteFile(draft, []byte("---\n"+strings.Replace(static, "name: main", "name: edited", 1)), 0o644))
	require.NoError(t, os.Rename(draft, manifest))
	p.awaitReady("workload")
	assert.Contains(t, p.In("late").Get("Pod", "shipper-real-0").GetAnnotations(), "kubernetes.io/config.mirror")
	assert.False(t, nodeHas("key:readiness.k8s.io/static-pods-ready")(p.Get("Node", "real-0")))
	p.assertWithinItsRole("nodereadiness")
	p.down().Succeeds()
}

func TestRealPodsRunTheStageController(t *testing.T) {
	p := newRealProject(t, "stages")
	p.disguiseSandbox()
	p.inCluster()
	// The sandbox's own controller has no such label.
	p.edit("Tiltfile", "image = ", "args = ['--manage-nodes-with-label-selector=pool=NAMESPACE'], image = ")
	p.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: widgets},
		rules: [{apiGroups: [example.test], resources: [widgets, widgets/status], verbs: [list, watch, patch]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: widgets},
		roleRef: {kind: ClusterRole, name: widgets}, subjects: [{kind: ServiceAccount, name: crdlink-stages, namespace: crdlink-stages}]}`)
	p.ci().Succeeds()
	assert.Contains(t, p.appSaw(), "nodeName: "+p.Namespace+"-")
	p.assertWithinItsRole("stages")
}

// GitHub is the fake, beside the controller. The runner's listener is a script that is always in a job.
func TestRealPodsOfARunnerFinishTheirJobWhenStopped(t *testing.T) {
	p := newRealProject(t, "runners")
	p.write("Tiltfile", "load('CHECKOUT/extensions/runners/Tiltfile', 'runner_controller')\nrunner_controller(args = [])\n")
	p.inCluster()
	p.ci().Succeeds()
	hub := p.sandbox.Push("fake-github:test", testenv.Image(t, []string{"fake-github", "serve", "--address=127.0.0.1:9000"}, ownProgram(t, "fake-github")))
	const token = "{name: GITHUB_TOKEN, value: fake-token, valueFrom: null}"
	p.kubectl("patch", "-n", "crdlink-runners", "deployment/crdlink-runners", "-p", fmt.Sprintf(`spec: {template: {spec: {containers: [
		{name: manager, env: [%[1]s, {name: GITHUB_ENTERPRISE_URL, value: "http://127.0.0.1:9000"}]},
		{name: github, image: %q, env: [%[1]s], securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}}`, token, hub))
	p.kubectl("rollout", "status", "-n", "crdlink-runners", "deployment/crdlink-runners")

	runner := p.sandbox.Push("runner:test", testenv.Image(t, []string{"runner-entrypoint"}, ownProgram(t, "runner-entrypoint"),
		testenv.Script("/runnertmp/config.sh", `echo "registered with $*"`),
		testenv.Script("/runnertmp/bin/Runner.Listener", `trap 'echo interrupted; exit 0' INT
			echo '2026-01-01 00:00:00Z: Running job: build'
			sh -c 'sleep 0.1 & echo $! > /tmp/orphan'
			until [ -e /tmp/finish ]; do sleep 0.1; done
			echo '2026-01-01 00:00:09Z: Job build completed with result: Succeeded'
			while :; do sleep 0.1; done`)))
	p.Apply(fmt.Sprintf(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: Runner, metadata: {name: busy}, spec: {repository: example/app, image: %q,
		dockerEnabled: false, terminationGracePeriodSeconds: 120, env: [{name: RUNNER_GRACEFUL_STOP_TIMEOUT, value: "100"}]}}`, runner))
	p.awaitReady("busy")
	log := p.start("kubectl", "logs", "--follow", "busy")
	log.AwaitOutput("registered with", "--token ***")
	log.AwaitOutput("Running job")
	assert.Contains(t, p.exec("busy", "cat", "/proc/1/cmdline").Succeeds().Output(), "runner-entrypoint")
	assert.Contains(t, p.exec("busy", "cat", "/proc/1/environ").Fails().Output(), "Permission denied")
	p.awaitInPod("busy", "collected", "sh", "-c", `[ -e "/proc/$(cat /tmp/orphan)" ] || echo collected`)

	p.kubectl("delete", "pod/busy", "--wait=false")
	log.AwaitOutput("asked to stop")
	assert.NotContains(t, log.Output(), "interrupted")
	p.exec("busy", "sh", "-c", ": > /tmp/finish").Wait()
	log.AwaitOutput("Job build completed")
	log.AwaitOutput("interrupted")
	p.assertWithinItsRole("runners")
}
