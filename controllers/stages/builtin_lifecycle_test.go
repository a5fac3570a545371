package stages_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// awaitVerdict returns the pod web once it has the verdict, with the given text in its explanation.
func (w world) awaitVerdict(verdict readiness.Verdict, text string) (pod *corev1.Pod) {
	w.Helper()
	w.eventually(func(c *assert.CollectT) {
		found, err := w.client.CoreV1().Pods(w.namespace).Get(w.Context(), "web", metav1.GetOptions{})
		require.NoError(c, err)
		pod = found
		result := readiness.Pod(pod)
		assert.Equal(c, verdict, result.Verdict, result.Message)
		assert.Contains(c, result.Message, text)
	})
	return pod
}

func (w world) simulate(settings ...string) {
	w.Helper()
	args := []string{"annotate", "--overwrite", "pod", "web"}
	for _, setting := range settings {
		args = append(args, "crdlink.dev/simulate-"+setting)
	}
	w.kubectl(args...)
}

func TestInitContainersRunInOrder(t *testing.T) {
	w := sharedWorld(t)
	w.pod("web", "annotations: {crdlink.dev/simulate-start-delay: 1h, crdlink.dev/simulate-containers: 'proxy, last'}",
		"initContainers: [{name: first, image: a}, {name: proxy, image: b, restartPolicy: Always}, {name: last, image: c}]")
	status := w.awaitVerdict(readiness.Waiting, "init container proxy: running").Status
	assert.Equal(t, corev1.PodPending, status.Phase)
	assert.NotNil(t, status.InitContainerStatuses[0].State.Terminated)
	assert.Equal(t, "PodInitializing", status.InitContainerStatuses[2].State.Waiting.Reason)
	w.awaitCondition(pods, "web", "Initialized", "False")

	w.simulate("containers=last")
	status = w.awaitVerdict(readiness.Waiting, "init container last: running").Status
	assert.Equal(t, "PodInitializing", status.ContainerStatuses[0].State.Waiting.Reason)
	w.simulate("start-delay-")
	w.awaitVerdict(readiness.Ready, "")

	w.simulate("containers=proxy", "crash-loop=true")
	status = w.awaitVerdict(readiness.Failing, "init container proxy: CrashLoopBackOff").Status
	assert.Equal(t, corev1.PodRunning, status.Phase)
	assert.True(t, status.ContainerStatuses[0].Ready)
	w.awaitCondition(pods, "web", "Ready", "False")
	w.awaitCondition(pods, "web", "Initialized", "True")
}

func TestSlowStartEnds(t *testing.T) {
	w := sharedWorld(t)
	before := time.Now()
	w.pod("web", "annotations: {crdlink.dev/simulate-start-delay: 1s}", "")
	w.awaitVerdict(readiness.Ready, "")
	assert.GreaterOrEqual(t, time.Since(before), time.Second)
}

func TestImageChangesInPlace(t *testing.T) {
	w := sharedWorld(t)
	w.pod("web", "", "initContainers: [{name: proxy, image: b, restartPolicy: Always}]")
	before := w.awaitVerdict(readiness.Ready, "")
	w.kubectl("set", "image", "pod/web", "main=app:2")
	after := w.awaitVerdict(readiness.Ready, "")
	was, is := before.Status.ContainerStatuses[0], after.Status.ContainerStatuses[0]
	assert.Equal(t, before.UID, after.UID)
	assert.Equal(t, before.Status.PodIP, after.Status.PodIP)
	assert.EqualValues(t, 2, after.Status.ObservedGeneration)
	assert.Equal(t, "app:2", is.Image)
	assert.NotEqual(t, was.ImageID, is.ImageID)
	assert.NotEqual(t, was.ContainerID, is.ContainerID)
	assert.EqualValues(t, 1, is.RestartCount)
	assert.Equal(t, was.ContainerID, is.LastTerminationState.Terminated.ContainerID)
	assert.Equal(t, before.Status.InitContainerStatuses, after.Status.InitContainerStatuses)
	assert.Contains(t, w.kubectl("logs", "web", "-c", "main", "--previous"), "running app:1")

	w.kubectl("patch", "pod", "web", "-p", `{"spec": {"activeDeadlineSeconds": 1}}`)
	w.awaitVerdict(readiness.Failed, "DeadlineExceeded")
}

func TestFailuresComeAndGoOnARunningPod(t *testing.T) {
	for name, test := range map[string]struct{ set, unset, want string }{
		"crash loop":   {"crash-loop=true", "crash-loop=false", "CrashLoopBackOff after exit code 1"},
		"exit code":    {"exit-code=7", "exit-code-", "CrashLoopBackOff after exit code 7"},
		"pull failure": {"image-pull-failure=true", "image-pull-failure-", "ImagePullBackOff"},
		"bad value":    {"start-delay=soon", "start-delay=0s", `crdlink.dev/simulate-start-delay: "soon" is not a duration`},
		"bad name":     {"crashloop=true", "crashloop-", "crdlink.dev/simulate-crashloop is unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			w := sharedWorld(t)
			w.pod("web", "", "")
			w.awaitVerdict(readiness.Ready, "")
			w.simulate(test.set)
			w.awaitVerdict(readiness.Failing, test.want)
			w.awaitCondition(pods, "web", "Ready", "False")
			w.simulate(test.unset)
			assert.Positive(t, w.awaitVerdict(readiness.Ready, "").Status.ContainerStatuses[0].RestartCount)
		})
	}
}

func TestJobHonoursItsRestartPolicy(t *testing.T) {
	for _, policy := range []string{"Never", "OnFailure"} {
		t.Run(policy, func(t *testing.T) {
			w := sharedWorld(t)
			limit := map[string]string{"Never": "0", "OnFailure": "1"}[policy]
			w.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: bad}, spec: {backoffLimit: ` + limit + `, template: {
				metadata: {annotations: {crdlink.dev/simulate-exit-code: '3'}},
				spec: {restartPolicy: ` + policy + `, containers: [{name: main, image: app}], initContainers: [{name: proxy, image: b, restartPolicy: Always}]}}}}`)
			job := w.awaitCondition(jobs, "bad", "Failed", "True")
			assert.Equal(t, "BackoffLimitExceeded", condition(job.Object, "Failed")["reason"])
			assert.EqualValues(t, 1, objects.Field(job.Object, "status", "failed"))
		})
	}
}

func TestDeploymentKeepsItsOldPodWhileTheNewOneCannotPull(t *testing.T) {
	w := sharedWorld(t)
	deployments := appsv1.SchemeGroupVersion.WithResource("deployments")
	w.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {progressDeadlineSeconds: 2, selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: app}]}}}}`)
	w.awaitCondition(deployments, "web", "Available", "True")
	w.patch(deployments, "web", `{"spec": {"template": {"metadata": {"annotations": {"crdlink.dev/simulate-image-pull-failure": "true"}}}}}`)
	w.awaitField(deployments, "web", 2, "status", "replicas")
	stuck := w.awaitCondition(deployments, "web", "Progressing", "False")
	assert.EqualValues(t, 1, objects.Field(stuck.Object, "status", "readyReplicas"))
	w.patch(deployments, "web", `{"spec": {"template": {"metadata": {"annotations": {"crdlink.dev/simulate-image-pull-failure": "false"}}}}}`)
	w.awaitField(deployments, "web", 1, "status", "replicas")
	w.awaitCondition(deployments, "web", "Progressing", "True")
}

func TestDeletedPodIsNotReadyBeforeItGoes(t *testing.T) {
	w := sharedWorld(t)
	w.pod("web", "", "terminationGracePeriodSeconds: 3600")
	pod := w.awaitVerdict(readiness.Ready, "")
	changes, err := w.client.CoreV1().Pods(w.namespace).Watch(t.Context(), metav1.ListOptions{ResourceVersion: pod.ResourceVersion})
	require.NoError(t, err)
	defer changes.Stop()
	w.delete(pods, "web")
	w.awaitGone(pods, "web")
	for change := range changes.ResultChan() {
		require.Equal(t, watch.Modified, change.Type, "the pod went while it was ready")
		for _, c := range change.Object.(*corev1.Pod).Status.Conditions {
			if c.Type == corev1.PodReady && c.Status == corev1.ConditionFalse {
				return
			}
		}
	}
	t.Fatal("the watch ended early")
}

func TestStatefulSetGetsVolumesThatGoWithTheirClaims(t *testing.T) {
	claims := corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
	for name, class := range map[string]string{"no class": "null", "missing class": "gp3", "class that waits for a pod": "NAMESPACE"} {
		t.Run(name, func(t *testing.T) {
			w := sharedWorld(t)
			output, err := w.tryKubectl(`{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "`+w.namespace+`"},
				"provisioner": "disk.example.com", "volumeBindingMode": "WaitForFirstConsumer"}`, "create", "-f", "-")
			require.NoError(t, err, output)
			w.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: static},
				spec: {storageClassName: '', accessModes: [ReadOnlyMany], resources: {requests: {storage: 1Gi}}}}`)
			w.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 2, selector: {matchLabels: {app: db}},
				persistentVolumeClaimRetentionPolicy: {whenScaled: Delete},
				template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: app}]}},
				volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: ` + class + `, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}]}}`)
			sets := appsv1.SchemeGroupVersion.WithResource("statefulsets")
			w.awaitField(sets, "db", 2, "status", "readyReplicas")
			volumeOf := func(claim string) string {
				return objects.String(w.awaitField(claims, claim, "2Gi", "status", "capacity", "storage").Object, "spec", "volumeName")
			}
			kept, dropped := volumeOf("data-db-0"), volumeOf("data-db-1")

			w.patch(sets, "db", `{"spec": {"replicas": 1}}`)
			w.eventually(func(c *assert.CollectT) {
				_, err := w.client.CoreV1().PersistentVolumes().Get(t.Context(), dropped, metav1.GetOptions{})
				assert.ErrorContains(c, err, "not found")
			})
			assert.Equal(t, "Bound", w.kubectl("get", "pv", kept, "-o", "jsonpath={.status.phase}"))
			w.awaitField(claims, "static", "Pending", "status", "phase")
		})
	}
}
