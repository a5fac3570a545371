package runners_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/internal/runners/fakegithub"
)

// onSilentNode returns a pool's only runner, which is online on a node that nothing plays. Later runners get other nodes.
func onSilentNode(t *testing.T) (r *rig, name string) {
	r = manual(t)
	// The sandbox leaves a node alone while another holder has its Lease.
	r.Apply(fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: NAMESPACE, namespace: kube-node-lease},
		spec: {holderIdentity: kubelet, leaseDurationSeconds: 3600, renewTime: %q}}`, time.Now().UTC().Format(metav1.RFC3339Micro)),
		"{apiVersion: v1, kind: Node, metadata: {name: NAMESPACE}, spec: {unschedulable: true}}")
	t.Cleanup(func() { r.Delete("Node", "NAMESPACE") })
	r.Apply(runnerSet(1, inApp+", template: {spec: {schedulerName: none, containers: []}}"))
	name = r.awaitCount("Pod", 1)[0]
	r.bind(name, r.Namespace)
	r.Patch("Pod", name, fmt.Sprintf(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}, {"type": "ContainersReady", "status": "True"}],
		"containerStatuses": [{"name": "runner", "state": {"running": {"startedAt": %q}}}]}}`, time.Now().Format(time.RFC3339)), "status")
	r.register(name)
	return r, name
}

// bind does a scheduler's work.
func (r *rig) bind(pod, node string) {
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: corev1.ObjectReference{Name: node}}
	require.NoError(r.T, r.client.SubResource("binding").Create(r.T.Context(), r.pod(pod), binding))
}

// awaitReplacement puts the runner that follows another on a node that works.
func (r *rig) awaitReplacement(lost string) {
	var next string
	r.until("there is another pod", func() bool {
		others := slices.DeleteFunc(r.names("Pod"), func(name string) bool { return name == lost })
		next = strings.Join(others, "")
		return len(others) == 1
	})
	r.bind(next, "node-0")
	r.register(next)
	r.awaitReason(runnerSetKind, "pool", "Available", "1 of 1")
}

func TestARunnerOnASilentNodeIsReplacedAtOnceAndKeepsAnyJob(t *testing.T) {
	r, lost := onSilentNode(t)
	finish := r.occupy(lost)
	require.NoError(t, r.hub.SetOnline(app, lost, false))
	r.Patch("Pod", lost, `{"status": {"conditions": [{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": "True"}]}}`, "status")
	r.awaitReplacement(lost)
	r.awaitReason(runnerKind, lost, "Draining", "waiting for its job")
	r.requireAlive(lost)
	finish()
	r.awaitRemoved(lost)
}

func TestAPodWhoseDeletionIsNeverConfirmedHoldsUpNothing(t *testing.T) {
	r, lost := onSilentNode(t)
	finish := r.occupy(lost)
	r.Patch("Pod", lost, `{"metadata": {"finalizers": ["example.com/held"]}}`)
	r.Delete("Pod", lost)
	r.awaitReplacement(lost)
	assert.EqualValues(t, 30, *r.pod(lost).DeletionGracePeriodSeconds)

	r.clock.skip(91 * time.Second)
	r.awaitReason(runnerKind, lost, "StillBusy")
	assert.Zero(t, *r.pod(lost).DeletionGracePeriodSeconds)
	r.Await(runnerSetKind, "pool", func(set *unstructured.Unstructured) bool {
		return typed[v1alpha1.RunnerSet](r, set).Status.DrainingReplicas == 0
	})
	finish()
	r.AwaitGone(runnerKind, lost)
	assert.False(t, r.registered(lost))
}

func TestATokenThatGitHubRejectsEarlyIsNotGivenToTheNextRunner(t *testing.T) {
	r := simulated(t)
	r.Apply(pool(1, inApp))
	rejected := tokenIn(r.pod(r.awaitPool(1)[0]))
	r.hub.RevokeRegistrationTokens()
	r.Apply(pool(2, inApp))
	r.awaitPool(2)
	assert.Equal(t, 2, r.hub.Usage().Requests[fakegithub.RegistrationToken])
	assert.True(t, slices.ContainsFunc(r.names("Pod"), func(name string) bool { return tokenIn(r.pod(name)) != rejected }))
}

func TestARunnerThatExitsWithZeroUnregisteredAlsoGetsTheTokenReplaced(t *testing.T) {
	r := manual(t)
	r.Apply(solo(inApp))
	r.awaitReason(runnerKind, "solo", "Registering")
	old := r.pod("solo")
	r.exit("solo", 0)
	assert.NotEqual(t, tokenIn(old), tokenIn(r.awaitNewPod(old)))
}

func TestARunnerOfAScopeThatIsGoneSaysHowToLetItGo(t *testing.T) {
	r := simulated(t)
	r.Apply(pool(1, inApp))
	stuck := r.awaitPool(1)[0]
	r.hub.Fail(fakegithub.Failure{Scope: app, Status: http.StatusNotFound})
	r.Apply(pool(1, "repository: acme/renamed"))
	advice := fmt.Sprintf("kubectl delete pod -n %s %s", r.Namespace, stuck)
	r.awaitReason(deploymentKind, "pool", "RollingOut", "404", advice)
	r.awaitReason(runnerKind, stuck, "ScopeNotFound", "404", advice)
	r.requireAlive(stuck)

	r.Delete("Pod", stuck)
	r.awaitPool(1)
}
