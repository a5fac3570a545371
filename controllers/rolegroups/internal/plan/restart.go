package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// minQuiet is the least time without a recreation that clears the count.
const minQuiet = 10 * time.Minute

// baseline is a container as it was when its instance turned ready.
type baseline struct {
	Restarts int32  `json:"restarts"`
	Image    string `json:"image,omitempty"`
}

// baselinesOf is empty for a pod that is ignored, so that its restarts are not held against it once it no longer is.
func baselinesOf(pod *corev1.Pod) map[string]baseline {
	baselines := map[string]baseline{}
	if ignored(pod) {
		return baselines
	}
	for _, c := range pod.Spec.Containers {
		status := containerStatus(pod, c.Name)
		baselines[c.Name] = baseline{status.RestartCount, status.Image}
	}
	return baselines
}

// changedImageLate spots a change that took the kubelet longer than restartDue waits. A crash brings the same image back.
func changedImageLate(pod *corev1.Pod) bool {
	for name, b := range note[baseline](pod, baselineAnnotation) {
		if now := containerStatus(pod, name).Image; now != "" && b.Image != "" && !sameImage(now, b.Image) {
			return true
		}
	}
	return false
}

func ignored(pod *corev1.Pod) bool {
	return pod.Annotations[rbg.RestartTriggerAnnotation] == rbg.IgnoreRestarts
}

func hasBaseline(pod *corev1.Pod) bool { return pod.Annotations[baselineAnnotation] != "" }

func hasCurrentBaseline(pod *corev1.Pod) bool {
	stored := note[baseline](pod, baselineAnnotation)
	return stored != nil && maps.Equal(stored, baselinesOf(pod))
}

// mustIgnoreFailures covers the times at which a restart or a deletion would be of our own making.
func (p *planner) mustIgnoreFailures(in *instance) bool {
	return !p.Role.Restarts.Recreate || p.changingImages(in) || slices.ContainsFunc(in.pods, func(pod *corev1.Pod) bool {
		if p.restartDue(pod) || changedImageLate(pod) {
			return true
		}
		// Once such a pod is gone, only its template could tell that it was to be ignored.
		member, known := in.members[pod.Name]
		ignoredOnPodOnly := known && member.TriggersRestarts() && ignored(pod)
		return ignoredOnPodOnly && (failed(pod) || terminating(pod))
	})
}

// monitored reports whether a failure of one pod would now recreate the instance.
func (p *planner) monitored(in *instance) bool {
	return slices.ContainsFunc(in.pods, hasBaseline) && !p.mustIgnoreFailures(in) &&
		every(in.pods, func(pod *corev1.Pod) bool { return ignored(pod) || len(note[baseline](pod, baselineAnnotation)) > 0 })
}

// failure says what has happened to a monitored instance, if anything.
func (p *planner) failure(in *instance) string {
	if !p.monitored(in) {
		return ""
	}
	for _, member := range in.missing {
		if member.TriggersRestarts() {
			return "pod " + member.Name + " was deleted"
		}
	}
	for _, pod := range in.pods {
		baselines := note[baseline](pod, baselineAnnotation)
		restarted := slices.IndexFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount > baselines[c.Name].Restarts })
		switch {
		case ignored(pod):
		case terminating(pod):
			return "pod " + pod.Name + " was deleted"
		case failed(pod):
			return "pod " + pod.Name + " failed"
		case restarted >= 0:
			return fmt.Sprintf("container %s of pod %s restarted", pod.Status.ContainerStatuses[restarted].Name, pod.Name)
		}
	}
	return ""
}

// answerFailure recreates a failed instance, once its back-off allows.
func (p *planner) answerFailure(in *instance) {
	policy := p.Role.Restarts
	if in.RestartCount > 0 && (in.LastRestartTime == nil || p.elapsed(in.LastRestartTime.Time, max(2*policy.MaxDelay, minQuiet))) {
		in.RestartCount = 0
	}
	in.failure = p.failure(in)
	if in.failure == "" {
		return
	}
	if in.RestartCount > 0 && !p.elapsed(in.LastRestartTime.Time, backOff(policy, in.RestartCount)) {
		return
	}
	p.Restarted = append(p.Restarted, fmt.Sprintf("Recreating instance %s: %s", p.Role.InstanceName(in.Index), in.failure))
	in.RestartCount++
	in.LastRestartTime = new(metav1.NewTime(p.Now.Truncate(time.Second)))
	p.recreate(in)
}

func backOff(policy desired.Restarts, recreations int32) time.Duration {
	delay := policy.BaseDelay
	for n := int32(1); n < recreations && delay > 0 && delay < policy.MaxDelay; n++ {
		delay *= 2
	}
	return min(delay, policy.MaxDelay)
}
