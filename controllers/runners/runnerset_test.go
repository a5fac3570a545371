package runners_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/testenv"
)

const claimKind, volumeKind = "PersistentVolumeClaim", "PersistentVolume"

// claiming is the part of a RunnerSet's spec that has claim templates of these names.
func claiming(class string, names ...string) string {
	var templates []string
	for _, name := range names {
		templates = append(templates, fmt.Sprintf("{metadata: {name: %s}, spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", name, class))
	}
	return ", volumeClaimTemplates: [" + strings.Join(templates, ", ") + "]"
}

func storageClass(policy string) string {
	return "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NAMESPACE}, provisioner: example.com/disk, reclaimPolicy: " + policy + "}"
}

func (r *rig) volumeOf(claim string) string {
	return typed[corev1.PersistentVolumeClaim](r, r.Get(claimKind, claim)).Spec.VolumeName
}

func (r *rig) awaitVolume(name string, phase corev1.PersistentVolumePhase) *corev1.PersistentVolume {
	r.T.Helper()
	return typed[corev1.PersistentVolume](r, r.Await(volumeKind, name, func(volume *unstructured.Unstructured) bool {
		return typed[corev1.PersistentVolume](r, volume).Status.Phase == phase
	}))
}

func TestTheExampleOfARunnerSetRunsAndScales(t *testing.T) {
	r := simulated(t)
	variables := map[string]string{
		"NAME": "pool", "NAMESPACE": r.Namespace, "TEST_REPO": app.Repository, "TEST_EPHEMERAL": "true", "RUNNER_NAME": "runner", "RUNNER_TAG": "dev",
		"RUNNER_DOCKERD_WITHIN_RUNNER_CONTAINER": "false", "RUNNER_LABEL": "gpu", "RUNNER_SERVICE_ACCOUNT_NAME": "runner", "RUNNER_MIN_REPLICAS": "2",
		"RUNNER_TERMINATION_GRACE_PERIOD_SECONDS": "30", "RUNNER_GRACEFUL_STOP_TIMEOUT": "20", "RUNNER_SCALE_DOWN_DELAY_SECONDS_AFTER_SCALE_OUT": "60",
	}
	for _, name := range []string{"kubernetes_container_mode", "runnerset"} {
		text, err := os.ReadFile(testenv.Shared(t, "runners/"+name+".envsubst.yaml"))
		require.NoError(t, err)
		r.Apply(os.Expand(string(text), func(name string) string { return variables[name] }))
	}
	for _, name := range r.awaitPoolOf(runnerSetKind, 2) {
		r.occupy(name)
	}
	r.awaitPoolOf(runnerSetKind, 4)
}

func TestARunnerSetsPodHasItsTemplateAndAStatefulSetsNames(t *testing.T) {
	r := simulated(t)
	r.Apply(runnerSet(1, inApp+claiming("none", "cache")+`, labels: [gpu], serviceName: ci, selector: {matchLabels: {app: ci}}, template: {metadata: {labels: {app: ci}},
		spec: {restartPolicy: Always, shareProcessNamespace: true, volumes: [{name: cache, emptyDir: {}}],
			containers: [{name: docker, env: [{name: A, value: b}]}, {name: runner, volumeMounts: [{name: cache, mountPath: /cache}]}]}}`))
	name := r.awaitPoolOf(runnerSetKind, 1)[0]
	assert.Regexp(t, `^pool-[a-z0-9]{5}-0$`, name)
	pod := r.pod(name)
	assert.Equal(t, []any{name, "ci", corev1.RestartPolicyNever, true}, []any{pod.Spec.Hostname, pod.Spec.Subdomain, pod.Spec.RestartPolicy, *pod.Spec.ShareProcessNamespace})
	assert.Subset(t, pod.Labels, map[string]string{"app": "ci", "runnerset-name": "pool", "actions-runner": ""})
	assert.Contains(t, pod.Labels, "runner-template-hash")
	assert.Equal(t, "A", pod.Spec.Containers[1].Env[0].Name)
	assert.Equal(t, "cache-"+name, pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName)
	assert.Equal(t, name, r.Get(claimKind, "cache-"+name).GetLabels()["runner-statefulset-name"]+"-0")
	assert.Equal(t, []string{"gpu"}, r.hub.Runners(app)[0].Labels)

	r.Patch(runnerSetKind, "pool", `{"spec": {"replicas": 0}}`, "scale")
	r.awaitRemoved(name)
	r.AwaitGone(claimKind, "cache-"+name)
}

func TestALaterRunnerGetsTheVolumeOfAnEarlierOne(t *testing.T) {
	r := simulated(t)
	spec := inApp + claiming("NAMESPACE", "cache")
	r.Apply(storageClass("Retain"), runnerSet(1, spec))
	first := r.awaitPoolOf(runnerSetKind, 1)[0]
	volume := r.volumeOf("cache-" + first)
	r.Apply(runnerSet(0, spec))
	available := r.awaitVolume(volume, corev1.VolumeAvailable)
	assert.Nil(t, available.Spec.ClaimRef)
	assert.NotContains(t, available.Labels, "pending-cleanup")

	// The annotation keeps the sandbox from making a new volume, should Kubernetes be slow to bind.
	r.Apply(runnerSet(1, strings.Replace(spec, "name: cache", `name: cache, annotations: {crdlink.dev/manual-status: "true"}`, 1)))
	second := r.awaitPoolOf(runnerSetKind, 1)[0]
	assert.NotEqual(t, first, second)
	assert.Equal(t, volume, r.volumeOf("cache-"+second))

	r.Delete(runnerSetKind, "pool")
	r.awaitRemoved(second)
	r.awaitVolume(volume, corev1.VolumeAvailable)
}

func TestOnlyRetainedVolumesOfRunnersAreTouched(t *testing.T) {
	r := simulated(t)
	const spec = "spec: {storageClassName: NAMESPACE, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	r.Apply(storageClass("Retain"),
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: labelled, labels: {runner-statefulset-name: gone}}, "+spec+"}",
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: database}, "+spec+"}")
	r.until("the claim is bound", func() bool { return r.volumeOf("database") != "" })
	foreign := r.volumeOf("database")
	r.Patch(volumeKind, foreign, `{"metadata": {"labels": {"pending-cleanup": "true"}}}`)
	r.Delete(claimKind, "database")
	r.awaitVolume(foreign, corev1.VolumeReleased)

	// One claim gets a volume with the policy Delete, and the other none.
	r.Apply(runnerSet(1, inApp+strings.Replace(claiming("none", "scratch", "unbound"), "unbound}, spec: {storageClassName: none", "unbound}, spec: {storageClassName: ''", 1)))
	name := r.awaitCount(runnerKind, 1)[0]
	r.awaitReason(runnerKind, name, "Unschedulable")
	r.until("the claim is bound", func() bool { return r.volumeOf("scratch-"+name) != "" })
	scratch := r.volumeOf("scratch-" + name)
	r.Delete(runnerSetKind, "pool")
	r.AwaitGone(volumeKind, scratch)
	assert.Equal(t, []string{"labelled"}, r.awaitCount(claimKind, 1))
	assert.NotNil(t, r.awaitVolume(foreign, corev1.VolumeReleased).Spec.ClaimRef)
}

func TestNoCascadeOfARunnerSetTakesABusyRunnersPodOrClaim(t *testing.T) {
	r := simulated(t)
	r.Apply(runnerSet(1, inApp+claiming("none", "cache")))
	busy := r.awaitPoolOf(runnerSetKind, 1)[0]
	finish := r.occupy(busy)
	require.NoError(t, r.client.Delete(t.Context(), r.Get(runnerSetKind, "pool"), client.PropagationPolicy(metav1.DeletePropagationForeground)))
	r.awaitReason(runnerKind, busy, "Draining", "waiting for its job")
	r.Patch(runnerKind, busy, `{"metadata": {"finalizers": null}}`)
	r.awaitRequests(fakegithub.DeleteRunner, 2)
	r.requireAlive(busy)
	assert.Nil(t, r.Get(claimKind, "cache-"+busy).GetDeletionTimestamp())
	finish()
	r.AwaitGone(claimKind, "cache-"+busy)
	assert.Empty(t, r.hub.LostJobs())
}

func TestSetsThatShareASelectorOrANameCountOnlyTheirOwnBusyRunners(t *testing.T) {
	r := simulated(t)
	const shared = lasting + ", selector: {matchLabels: {app: ci}}, template: {metadata: {labels: {app: ci}}}"
	r.Apply(runnerSet(1, shared), object("RunnerSet", "other", shared), pool(1, lasting))
	r.awaitReason(runnerSetKind, "other", "Available")
	r.awaitReason(deploymentKind, "pool", "Available")
	r.awaitReason(runnerSetKind, "pool", "Available")
	own := r.List(runnerKind, "runnerset-name=pool")[0].GetName()
	for _, name := range slices.DeleteFunc(r.names(runnerKind), func(name string) bool { return name == own }) {
		r.occupy(name)
	}
	const bounds = ", minReplicas: 1, maxReplicas: 2, metrics: [{type: PercentageRunnersBusy}]"
	r.Apply(object("HorizontalRunnerAutoscaler", "set", "scaleTargetRef: {kind: RunnerSet, name: pool}"+bounds),
		object("HorizontalRunnerAutoscaler", "deployment", "scaleTargetRef: {name: pool}"+bounds))
	r.awaitReason(deploymentKind, "pool", "Available", "2 of 2")
	r.awaitRequests(fakegithub.ListRunners, 3)
	r.awaitReason(runnerSetKind, "pool", "Available", "1 of 1")
	r.occupy(own)
	r.awaitReason(runnerSetKind, "pool", "Available", "2 of 2")
}
