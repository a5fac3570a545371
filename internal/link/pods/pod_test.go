package pods

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnImageRunsFromWhenItsContainerStartedIt(t *testing.T) {
	created, restarted := time.Unix(100, 0), time.Unix(200, 0)
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(restarted)}}
	for name, c := range map[string]struct {
		generation int64
		status     corev1.ContainerStatus
		want       time.Time
	}{
		"as created":                   {1, corev1.ContainerStatus{Image: "app:2", State: running}, created},
		"reported by another tag":      {1, corev1.ContainerStatus{Image: "app:alias", State: running}, created},
		"changed, and still the old":   {2, corev1.ContainerStatus{Image: "app:1", State: running}, time.Time{}},
		"changed, and being pulled":    {2, corev1.ContainerStatus{Image: "app:2"}, time.Time{}},
		"changed, and running the new": {2, corev1.ContainerStatus{Image: "docker.io/library/app:2", State: running, RestartCount: 1}, restarted},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Generation: c.generation, CreationTimestamp: metav1.NewTime(created)}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{c.status}
		since, runs := runningSince(pod, corev1.Container{Image: "app:2"})
		assert.Equal(t, c.want, since, name)
		assert.Equal(t, !c.want.IsZero(), runs, name)
	}
}
