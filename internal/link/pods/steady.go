package pods

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A kubelet calls a container without a readiness probe ready as soon as it runs, even one that is about to crash.
const (
	// steadyAfterStart is at least 2 s, since a start is known only to the second.
	steadyAfterStart = 3 * time.Second
	steadyAfterCrash = 10 * time.Second
)

// steadyAt returns when every such container will have run for long enough. It is zero if there is none.
func steadyAt(pod *corev1.Pod, now time.Time) (at time.Time) {
	for _, status := range pod.Status.ContainerStatuses {
		probed := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == status.Name && c.ReadinessProbe != nil })
		simulated := status.ContainerID == "" || strings.HasPrefix(status.ContainerID, "simulated://")
		if probed || simulated || status.State.Running == nil {
			continue
		}
		// The node's clock may be ahead of ours.
		started := status.State.Running.StartedAt.Time
		if started.After(now) {
			started = now
		}
		steady := started.Add(steadyAfterStart)
		if last := status.LastTerminationState.Terminated; last != nil && last.ExitCode != 0 {
			steady = started.Add(steadyAfterCrash)
		}
		if steady.After(at) {
			at = steady
		}
	}
	return at
}
