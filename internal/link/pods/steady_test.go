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
		assert.Equal(t, c.want, steadyAt(&pod, now), name)
	}
}
