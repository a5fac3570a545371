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

// run is that of a real container without a readiness probe, which has to last for wait to be believed.
type run struct {
	containerID string
	wait        time.Duration
	steadyAt    time.Time
}

// SteadyAt is when the pod's being ready can be believed. It is zero if there is nothing to wait for.
func (p Pod) SteadyAt() (at time.Time) {
	for _, r := range p.runs {
		if r.steadyAt.After(at) {
			at = r.steadyAt
		}
	}
	return at
}

// runsOf counts from the starts that the node has recorded, which are known only to the second.
func runsOf(pod *corev1.Pod, now time.Time) (runs []run) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		simulated := status.ContainerID == "" || strings.HasPrefix(status.ContainerID, "simulated://")
		if simulated || status.State.Running == nil || hasReadinessProbe(pod, status.Name) {
			continue
		}
		wait := steadyAfterStart
		if last := status.LastTerminationState.Terminated; last != nil && last.ExitCode != 0 {
			wait = steadyAfterCrash
		}
		started := status.State.Running.StartedAt.Add(time.Second)
		// The node's clock may be ahead of ours.
		if started.After(now) {
			started = now
		}
		runs = append(runs, run{status.ContainerID, wait, started.Add(wait)})
	}
	return runs
}

func hasReadinessProbe(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return c.Name == container && c.ReadinessProbe != nil
	})
}

// runsSince counts from now each run that an earlier version of the pod lacked. A kubelet that is late
// to report a start is as late to report the crash, and its clock may be behind ours.
func (p Pod) runsSince(earlier Pod, now time.Time) []run {
	runs := slices.Clone(p.runs) // linkers share the original
	for i, r := range runs {
		runs[i].steadyAt = now.Add(r.wait)
		if before := slices.IndexFunc(earlier.runs, func(e run) bool { return e.containerID == r.containerID }); before >= 0 {
			runs[i].steadyAt = earlier.runs[before].steadyAt
		}
	}
	return runs
}
