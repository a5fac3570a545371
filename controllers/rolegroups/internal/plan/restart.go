package plan

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// minQuiet is the least time without a recreation that clears the count.
const minQuiet = 10 * time.Minute

// baseline is a container as it was when its instance turned ready.
type baseline struct {
	Restarts int32 `json:"restarts"`
	// OtherImage is what it ran, if that was not the image in its spec.
	OtherImage string `json:"otherImage,omitempty"`
}

func baselinesOf(pod *corev1.Pod) map[string]baseline {
	baselines := map[string]baseline{}
	for _, c := range pod.Spec.Containers {
		status := containerStatus(pod, c.Name)
		b := baseline{Restarts: status.RestartCount}
		if !sameImage(status.Image, c.Image) {
			b.OtherImage = status.Image
		}
		baselines[c.Name] = b
	}
	return baselines
}

// changedImageLate spots the second of two in-place updates in a row, when the restart of the first was taken for it.
func changedImageLate(pod *corev1.Pod) bool {
	for name, b := range note[baseline](pod, baselineAnnotation) {
		if now := containerStatus(pod, name); b.OtherImage != "" && now.Image != b.OtherImage && now.RestartCount <= b.Restarts+1 {
			return true
		}
	}
	return false
}

func failed(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }

func ignored(pod *corev1.Pod) bool {
	return pod.Annotations[rbg.RestartTriggerAnnotation] == rbg.IgnoreRestarts
}

func hasBaseline(pod *corev1.Pod) bool { return pod.Annotations[baselineAnnotation] != "" }

// mustDisarm covers the times at which a restart or a deletion would be of our own making.
func (p *planner) mustDisarm(in *instance) bool {
	return !p.Role.Restarts.Recreate || p.changingImages(in) || slices.ContainsFunc(in.pods, func(pod *corev1.Pod) bool {
		// Once such a pod is gone, only its template could tell that it was to be ignored.
		member, known := in.members[pod.Name]
		return changedImageLate(pod) || known && member.TriggersRestarts() && ignored(pod) && (failed(pod) || terminating(pod))
	})
}

func (p *planner) armed(in *instance) bool {
	return slices.ContainsFunc(in.pods, hasBaseline) && !p.mustDisarm(in) &&
		!slices.ContainsFunc(in.pods, func(pod *corev1.Pod) bool { return !ignored(pod) && note[baseline](pod, baselineAnnotation) == nil })
}

// failure says what has happened to an armed instance, if anything.
func (p *planner) failure(in *instance) string {
	if !p.armed(in) {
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
	if in.failure = p.failure(in); in.failure == "" {
		return
	}
	if in.RestartCount > 0 {
		delay := policy.BaseDelay
		for n := int32(1); n < in.RestartCount && delay > 0 && delay < policy.MaxDelay; n++ {
			delay *= 2
		}
		if !p.elapsed(in.LastRestartTime.Time, min(delay, policy.MaxDelay)) {
			return
		}
	}
	p.Restarted = append(p.Restarted, fmt.Sprintf("Recreating instance %s: %s", p.Role.InstanceName(in.Index), in.failure))
	in.Epoch, in.RestartCount, in.failure = in.Epoch+1, in.RestartCount+1, ""
	in.LastRestartTime = new(metav1.NewTime(p.Now.Truncate(time.Second)))
	p.sort(in)
}
