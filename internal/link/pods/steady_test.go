package pods

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhenAContainerWithoutAProbeIsSteady(t *testing.T) {
	now := time.Unix(1000, 0)
	for name, c := range map[string]struct {
		id       string
		probe    *corev1.Probe
		age      time.Duration
		lastExit int32
		want     time.Time
	}{
		"new":            {id: "containerd://1", age: time.Second, want: now.Add(2 * time.Second)},
		"after a crash":  {id: "containerd://1", age: time.Second, lastExit: 1, want: now.Add(9 * time.Second)},
		"a clock ahead":  {id: "containerd://1", age: -time.Hour, want: now.Add(3 * time.Second)},
		"with a probe":   {id: "containerd://1", probe: &corev1.Probe{}},
		"simulated":      {id: "simulated://1"},
		"played by kwok": {},
	} {
		status := corev1.ContainerStatus{Name: "main", ContainerID: c.id}
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Add(-c.age))}
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: c.lastExit}
		pod := corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", ReadinessProbe: c.probe}}}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}
		assert.Equal(t, c.want, steadinessOf(&pod, now).SteadyAt, name)

		var withSidecar corev1.Pod
		withSidecar.Spec.InitContainers = pod.Spec.Containers
		withSidecar.Status.InitContainerStatuses = pod.Status.ContainerStatuses
		assert.Equal(t, c.want, steadinessOf(&withSidecar, now).SteadyAt, "%s, as a sidecar", name)
	}
}

func TestAStartThatIsSeenCountsFromThen(t *testing.T) {
	now := time.Unix(1000, 0)
	running := func(id string, steadyIn time.Duration) Steadiness {
		return Steadiness{SteadyAt: now.Add(steadyIn), containerIDs: id, longestWait: steadyAfterStart}
	}
	for name, c := range map[string]struct {
		earlier, later Steadiness
		want           time.Time
	}{
		"a start, reported late":     {Steadiness{}, running("1", -time.Minute), now.Add(3 * time.Second)},
		"a restart":                  {running("1", -time.Hour), running("2", time.Second), now.Add(3 * time.Second)},
		"another change, meanwhile":  {running("1", time.Second), running("1", -time.Minute), now.Add(time.Second)},
		"a change, by a clock ahead": {running("1", -time.Minute), running("1", 3*time.Second), now.Add(-time.Minute)},
		"an end":                     {running("1", time.Second), Steadiness{}, time.Time{}},
	} {
		assert.Equal(t, c.want, c.later.since(c.earlier, now).SteadyAt, name)
	}
}
