package plan

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
	"github.com/crdlink/crdlink/internal/kube/podcondition"
)

// restartTimeout is how long to expect a restart that may never come, since a kubelet can skip an image that is soon replaced.
const restartTimeout = time.Minute

// replacement is a container as it was when its image was changed.
type replacement struct {
	ID       string `json:"id,omitempty"`
	Image    string `json:"image,omitempty"`
	Restarts int32  `json:"restarts,omitempty"`
	// Changes counts this change and the earlier ones that had yet to restart the container.
	Changes int32 `json:"changes"`
}

// outstanding is the number of restarts that the changes can still cause.
func (r replacement) outstanding(now corev1.ContainerStatus, wanted string) int32 {
	seen := now.RestartCount - r.Restarts
	if now.ContainerID != r.ID {
		seen = max(seen, 1)
	}
	if seen == r.Changes-1 && seen <= 1 && sameImage(now.Image, wanted) && !sameImage(r.Image, wanted) {
		return 0 // it went straight to the wanted image
	}
	return max(r.Changes-seen, 0)
}

func mayRestart(pod *corev1.Pod) bool {
	replaced := note[replacement](pod, replacedAnnotation)
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		r, changed := replaced[c.Name]
		return changed && r.outstanding(containerStatus(pod, c.Name), c.Image) > 0
	})
}

// restartDue outlasts the gate, which also opens for the first of two changes, and for an old container known by the new tag.
func (p *planner) restartDue(pod *corev1.Pod) bool {
	gate := podcondition.Find(pod, rbg.InPlaceUpdateReady)
	return mayRestart(pod) && (gate.Status != corev1.ConditionTrue || !p.elapsed(gate.LastTransitionTime.Time, restartTimeout))
}

// awaitsRevision reports whether a pod has yet to be patched to its record's revision, and can be.
func (p *planner) awaitsRevision(in *instance, pod *corev1.Pod) bool {
	return revisionOf(pod) != in.Revision && p.revision(in.Revision) != nil
}

func (p *planner) awaitsImages(in *instance, pod *corev1.Pod) bool {
	return p.difference(revisionOf(pod), in.Revision) == desired.Images
}

// changingImages lasts from the decision to update in place until the new containers run.
func (p *planner) changingImages(in *instance) bool {
	return slices.ContainsFunc(in.pods, func(pod *corev1.Pod) bool {
		return p.awaitsImages(in, pod) || podcondition.Find(pod, rbg.InPlaceUpdateReady).Status == corev1.ConditionFalse
	})
}

// drained reports whether a pod's gate has been shut for the grace period.
func (p *planner) drained(pod *corev1.Pod) bool {
	return p.elapsed(podcondition.Find(pod, rbg.InPlaceUpdateReady).LastTransitionTime.Time, p.Role.Rollout.Grace)
}

// imagesSettled is the value of a pod's InPlaceUpdateReady gate.
func (p *planner) imagesSettled(in *instance, pod *corev1.Pod) bool {
	if p.awaitsImages(in, pod) {
		return false
	}
	if podcondition.Find(pod, rbg.InPlaceUpdateReady).Status != corev1.ConditionFalse {
		return true
	}
	replaced := note[replacement](pod, replacedAnnotation)
	return every(pod.Spec.Containers, func(c corev1.Container) bool {
		old, changed := replaced[c.Name]
		now := containerStatus(pod, c.Name)
		// The image's ID proves nothing: two tags can share a digest.
		caughtUp := now.ContainerID != old.ID || sameImage(now.Image, c.Image)
		return !changed || now.State.Running != nil && caughtUp
	})
}

// revise changes only what differs between the pod's revision and its record's, so that what others have added stays.
func (p *planner) revise(in *instance, pod *corev1.Pod) {
	member := in.members[pod.Name]
	from, to := podOf(member.At(p.revision(revisionOf(pod)))), podOf(member)
	pod.Labels = revised(pod.Labels, from.Labels, to.Labels)
	pod.Annotations = revised(pod.Annotations, from.Annotations, to.Annotations)
	for i, wanted := range to.Spec.Containers {
		// A webhook may have added containers.
		at := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == wanted.Name })
		if at >= 0 && wanted.Image != from.Spec.Containers[i].Image && wanted.Image != pod.Spec.Containers[at].Image {
			setImage(pod, &pod.Spec.Containers[at], wanted.Image)
		}
	}
}

func setImage(pod *corev1.Pod, c *corev1.Container, image string) {
	replaced := map[string]replacement{}
	now := containerStatus(pod, c.Name)
	maps.Copy(replaced, note[replacement](pod, replacedAnnotation))
	next := replacement{ID: now.ContainerID, Image: now.Image, Restarts: now.RestartCount, Changes: 1}
	// One that is not running has been stopped for the earlier change, and starts only once.
	if earlier, changed := replaced[c.Name]; changed && now.State.Running != nil {
		next.Changes += earlier.outstanding(now, c.Image)
	}
	c.Image = image
	replaced[c.Name] = next
	setNote(pod, replacedAnnotation, replaced)
}

func revised(live, from, to map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, live)
	maps.DeleteFunc(result, func(key, _ string) bool { _, was := from[key]; return was })
	maps.Copy(result, to)
	return result
}
