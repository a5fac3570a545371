package pods

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A kubelet calls a container without a readiness probe ready as soon as it runs, even one that is about to crash.
const (
	// steadyAfterStart allows for the kubelet, which looks at its containers once a second, and reports later still.
	steadyAfterStart = 3 * time.Second
	steadyAfterCrash = 10 * time.Second
)

// Steadiness says when a pod's real containers without a readiness probe will have run for long enough to be believed.
type Steadiness struct {
	// SteadyAt is zero if none of them runs.
	SteadyAt time.Time
	// containerIDs changes whenever one of them starts.
	containerIDs string
	// longestWait is the most that any of them has to run.
	longestWait time.Duration
}

// steadinessOf counts from the starts that the node has recorded.
func steadinessOf(pod *corev1.Pod, now time.Time) (s Steadiness) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		simulated := status.ContainerID == "" || strings.HasPrefix(status.ContainerID, "simulated://")
		if simulated || status.State.Running == nil || hasReadinessProbe(pod, status.Name) {
			continue
		}
		wait := steadyAfterStart
		if last := status.LastTerminationState.Terminated; last != nil && last.ExitCode != 0 {
			wait = steadyAfterCrash
		}
		// The node's clock may be ahead of ours.
		started := status.State.Running.StartedAt.Time
		if started.After(now) {
			started = now
		}
		s.containerIDs += status.ContainerID + " "
		s.longestWait = max(s.longestWait, wait)
		s.putOffTo(started.Add(wait))
	}
	return s
}

func hasReadinessProbe(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return c.Name == container && c.ReadinessProbe != nil
	})
}

// since counts a start that an earlier version of the pod lacked from now. A kubelet that is late
// to report a start is as late to report the crash, and its clock may be behind ours.
func (s Steadiness) since(earlier Steadiness, now time.Time) Steadiness {
	switch s.containerIDs {
	case "":
	case earlier.containerIDs:
		s.SteadyAt = earlier.SteadyAt
	default:
		s.putOffTo(now.Add(s.longestWait))
	}
	return s
}

func (s *Steadiness) putOffTo(at time.Time) {
	if at.After(s.SteadyAt) {
		s.SteadyAt = at
	}
}
