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
		"new":            {id: "containerd://1", age: 2 * time.Second, want: now.Add(2 * time.Second)},
		"after a crash":  {id: "containerd://1", age: 2 * time.Second, lastExit: 1, want: now.Add(9 * time.Second)},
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
		assert.Equal(t, c.want, Pod{runs: runsOf(&pod, now)}.SteadyAt(), name)

		var withSidecar corev1.Pod
		withSidecar.Spec.InitContainers = pod.Spec.Containers
		withSidecar.Status.InitContainerStatuses = pod.Status.ContainerStatuses
		assert.Equal(t, c.want, Pod{runs: runsOf(&withSidecar, now)}.SteadyAt(), "%s, as a sidecar", name)
	}
}

func TestAStartThatIsSeenCountsFromThen(t *testing.T) {
	now := time.Unix(1000, 0)
	running := func(id string, steadyIn time.Duration) run { return run{id, steadyAfterStart, now.Add(steadyIn)} }
	crashedLongAgo := run{"sidecar", steadyAfterCrash, now.Add(-time.Hour)}
	for name, c := range map[string]struct {
		earlier, later []run
		want           time.Duration
	}{
		"a start, reported late":     {nil, []run{running("1", -time.Minute)}, 3 * time.Second},
		"a restart":                  {[]run{running("1", -time.Hour)}, []run{running("2", time.Second)}, 3 * time.Second},
		"another change, meanwhile":  {[]run{running("1", time.Second)}, []run{running("1", -time.Minute)}, time.Second},
		"a change, by a clock ahead": {[]run{running("1", -time.Minute)}, []run{running("1", 3*time.Second)}, -time.Minute},
		"a start beside an old run":  {[]run{crashedLongAgo}, []run{crashedLongAgo, running("1", 0)}, 3 * time.Second},
		"an end beside an old run":   {[]run{crashedLongAgo, running("1", time.Second)}, []run{crashedLongAgo}, -time.Hour},
	} {
		runs := Pod{runs: c.later}.runsSince(Pod{runs: c.earlier}, now)
		assert.Equal(t, now.Add(c.want), Pod{runs: runs}.SteadyAt(), name)
	}
}
