package lifecycle

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func newPod(t require.TestingT, text string) *corev1.Pod {
	pod := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodPending}}
	pod.Generation = 1
	pod.Spec.Containers = []corev1.Container{{Name: "main", Image: "app:1"}}
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), pod))
	return pod
}

// settle applies every patch that is due, and returns their number and when the next one is.
func settle(t require.TestingT, pod *corev1.Pod, now time.Time) (writes int, wake time.Time) {
	for ; ; writes++ {
		require.Less(t, writes, 3, "the pod does not come to rest")
		before, err := json.Marshal(pod)
		require.NoError(t, err)
		object, err := objects.Decode(before)
		require.NoError(t, err)
		status, wake := Next(object.Object, now)
		untouched, err := json.Marshal(object.Object)
		require.NoError(t, err)
		require.JSONEq(t, string(before), string(untouched), "the pod is shared, and must not be changed")
		if status == nil {
			return writes, wake
		}
		patch, err := json.Marshal(map[string]any{"status": status})
		require.NoError(t, err)
		after, err := strategicpatch.StrategicMergePatch(before, patch, pod)
		require.NoError(t, err)
		*pod = corev1.Pod{}
		require.NoError(t, json.Unmarshal(after, pod))
	}
}

func TestVerdicts(t *testing.T) {
	const withInit = "initContainers: [{name: prepare, image: tool}]"
	for _, test := range []struct {
		asked   map[string]string
		spec    string
		phase   corev1.PodPhase
		verdict readiness.Verdict
		message string
	}{
		{nil, withInit, "Running", readiness.Ready, "running and ready"},
		{nil, "readinessGates: [{conditionType: lb}]", "Running", readiness.Waiting, "[lb]"},
		{map[string]string{startDelayKey: "5s"}, "", "Running", readiness.Waiting, "running, not ready"},
		{map[string]string{pullFailureKey: "true"}, "", "Pending", readiness.Failing, "ImagePullBackOff"},
		{map[string]string{crashLoopKey: "true"}, "restartPolicy: Never", "Failed", readiness.Failed, "exit code 1"},
		{map[string]string{exitCodeKey: "0"}, "restartPolicy: OnFailure", "Succeeded", readiness.Ready, "completed"},
		{map[string]string{exitCodeKey: "0"}, "", "Running", readiness.Failing, "CrashLoopBackOff"},
		{map[string]string{exitCodeKey: "2", containersKey: "prepare"}, withInit, "Pending", readiness.Failing, "init container prepare: CrashLoopBackOff"},
		{map[string]string{exitCodeKey: "2", containersKey: "prepare"}, withInit + ", restartPolicy: Never", "Failed", readiness.Failed, "init container prepare"},
		{map[string]string{exitCodeKey: "256"}, "", "Pending", readiness.Failing, "from 0 to 255"},
		{map[string]string{exitCodeKey: "0", crashLoopKey: "true"}, "", "Pending", readiness.Failing, "0 is not a crash"},
		{map[string]string{startDelayKey: "-1s"}, "", "Pending", readiness.Failing, "not a duration"},
		{map[string]string{containersKey: "mian"}, withInit, "Pending", readiness.Failing, "(prepare, main)"},
		{map[string]string{manualStatus: "yes"}, "", "Pending", readiness.Failing, `"yes" is not "true" or "false"`},
	} {
		t.Run(test.message, func(t *testing.T) {
			pod := newPod(t, "spec: {"+test.spec+"}")
			pod.Annotations = test.asked
			writes, _ := settle(t, pod, epoch)
			result := readiness.Pod(pod)
			assert.Equal(t, 1, writes)
			assert.Equal(t, test.phase, pod.Status.Phase)
			assert.Equal(t, test.verdict, result.Verdict)
			assert.Contains(t, result.Message, test.message)
		})
	}
}

func TestCrashLoopBacksOffAndNeverLooksHealthy(t *testing.T) {
	pod := newPod(t, "metadata: {annotations: {"+crashLoopKey+": 'true'}}")
	now := epoch
	for restarts, seconds := range []int{1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300} {
		writes, wake := settle(t, pod, now)
		assert.Equal(t, 1, writes)
		assert.EqualValues(t, restarts, pod.Status.ContainerStatuses[0].RestartCount)
		assert.Equal(t, readiness.Failing, readiness.Pod(pod).Verdict)
		assert.Equal(t, time.Duration(seconds+1)*time.Second, wake.Sub(now))
		now = wake
	}
}

func TestWaitThatAnotherStageWroteStands(t *testing.T) {
	pod := newPod(t, "status: {phase: Running, containerStatuses: [{name: main, image: 'app:1', state: {waiting: {reason: CrashLoopBackOff}}}]}")
	writes, wake := settle(t, pod, epoch)
	assert.Zero(t, writes)
	assert.Zero(t, wake)
}

func TestPodRecoversFromAnyHistory(t *testing.T) {
	values := map[string][]string{
		startDelayKey: {"3s", "x"}, crashLoopKey: {"true", "false"}, pullFailureKey: {"true", "false"},
		exitCodeKey: {"0", "9"}, containersKey: {"prepare", "proxy", "main,proxy"},
	}
	rapid.Check(t, func(t *rapid.T) {
		pod := newPod(t, "spec: {initContainers: [{name: proxy, image: a, restartPolicy: Always}, {name: prepare, image: b}]}")
		now := epoch
		for range 8 {
			key := rapid.SampledFrom([]string{startDelayKey, crashLoopKey, pullFailureKey, exitCodeKey, containersKey}).Draw(t, "key")
			if pod.Annotations == nil || rapid.IntRange(0, 3).Draw(t, "clear") == 0 {
				pod.Annotations = map[string]string{}
			}
			pod.Annotations[key] = rapid.SampledFrom(values[key]).Draw(t, "value")
			image := rapid.SampledFrom([]*string{&pod.Spec.Containers[0].Image, &pod.Spec.InitContainers[0].Image, new(string)}).Draw(t, "image")
			*image += "x"
			pod.Generation++
			now = now.Add(time.Duration(rapid.IntRange(0, 5).Draw(t, "seconds")) * time.Second)
			settle(t, pod, now)
			require.Equal(t, pod.Generation, pod.Status.ObservedGeneration)
			if pod.Status.ContainerStatuses[0].ContainerID != "" {
				require.NotNil(t, pod.Status.InitContainerStatuses[1].State.Terminated, "main ran before prepare had ended")
			}
		}
		pod.Annotations = nil
		settle(t, pod, now)
		require.Equal(t, readiness.Ready, readiness.Pod(pod).Verdict)
		require.Equal(t, pod.Spec.Containers[0].Image, pod.Status.ContainerStatuses[0].Image)
	})
}
