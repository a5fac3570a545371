package plan

import (
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// minLifetime keeps a pod that fails at once from being replaced in a tight loop.
const minLifetime = 2 * time.Second

// tend takes an instance's pods one step towards its record.
func (p *planner) tend(in *instance) {
	p.remove(in.superseded...)
	disarming := p.mustDisarm(in) && slices.ContainsFunc(in.pods, hasBaseline)
	// During a back-off, what failed is kept for its logs.
	healing := in.failure == "" && !disarming
	if healing && len(in.superseded) == 0 {
		for _, member := range in.missing {
			pod := member.Pod()
			pod.Annotations[epochAnnotation] = strconv.FormatInt(in.Epoch, 10)
			p.Steps = append(p.Steps, Step{After: pod})
		}
	}
	together := in.whole() && !slices.ContainsFunc(in.pods, func(pod *corev1.Pod) bool {
		return !runningWith(pod, corev1.ContainersReady) || !p.imagesSettled(in, pod)
	})
	arming := !p.mustDisarm(in) && p.ready(in)
	rearming := arming && !p.armed(in)

	for _, pod := range in.pods {
		gates := map[corev1.PodConditionType]bool{rbg.InPlaceUpdateReady: p.imagesSettled(in, pod), rbg.InstancePodReady: together}
		switch {
		case disarming && hasBaseline(pod):
			p.change(pod, func(pod *corev1.Pod) { delete(pod.Annotations, baselineAnnotation) })
		case terminating(pod):
		case failed(pod) && healing && p.elapsed(pod.CreationTimestamp.Time, minLifetime):
			p.remove(pod)
		case !shows(pod, gates):
			p.change(pod, func(pod *corev1.Pod) { p.setGates(pod, gates) })
		case revisionOf(pod) != in.Revision:
			if !p.awaitsImages(in, pod) || !disarming && p.elapsed(condition(pod, rbg.InPlaceUpdateReady).LastTransitionTime.Time, p.Role.Rollout.Grace) {
				p.change(pod, func(pod *corev1.Pod) { p.revise(in, pod) })
			}
		case arming && !hasBaseline(pod), rearming && !maps.Equal(note[baseline](pod, baselineAnnotation), baselinesOf(pod)):
			p.change(pod, func(pod *corev1.Pod) { setNote(pod, baselineAnnotation, baselinesOf(pod)) })
		}
	}
}

func (p *planner) remove(pods ...*corev1.Pod) {
	for _, pod := range pods {
		if !terminating(pod) {
			p.Steps = append(p.Steps, Step{Before: pod})
		}
	}
}

func (p *planner) change(pod *corev1.Pod, edit func(*corev1.Pod)) {
	after := pod.DeepCopy()
	edit(after)
	p.Steps = append(p.Steps, Step{pod, after})
}

// imagesSettled is the value of a pod's InPlaceUpdateReady gate.
func (p *planner) imagesSettled(in *instance, pod *corev1.Pod) bool {
	if p.awaitsImages(in, pod) {
		return false
	}
	if condition(pod, rbg.InPlaceUpdateReady).Status != corev1.ConditionFalse {
		return true
	}
	if seen := pod.Status.ObservedGeneration; seen > 0 && seen < pod.Generation {
		return false
	}
	replaced := note[string](pod, replacedAnnotation)
	return !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		oldID, changed := replaced[c.Name]
		now := containerStatus(pod, c.Name)
		// The image's ID proves nothing: two tags can share a digest.
		return changed && (now.State.Running == nil || now.ContainerID == oldID && !sameImage(now.Image, c.Image))
	})
}

var conditionStatus = map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}

func shows(pod *corev1.Pod, gates map[corev1.PodConditionType]bool) bool {
	for kind, open := range gates {
		if condition(pod, kind).Status != conditionStatus[open] {
			return false
		}
	}
	return true
}

func (p *planner) setGates(pod *corev1.Pod, gates map[corev1.PodConditionType]bool) {
	for _, kind := range slices.Sorted(maps.Keys(gates)) {
		wanted := corev1.PodCondition{Type: kind, Status: conditionStatus[gates[kind]], LastTransitionTime: metav1.NewTime(p.Now), ObservedGeneration: pod.Generation}
		if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i < 0 {
			pod.Status.Conditions = append(pod.Status.Conditions, wanted)
		} else if pod.Status.Conditions[i].Status != wanted.Status {
			pod.Status.Conditions[i] = wanted
		}
	}
}

// revise changes only what differs between the pod's revision and its record's, so that what others have added stays.
func (p *planner) revise(in *instance, pod *corev1.Pod) {
	member := in.members[pod.Name]
	from, to := member.At(p.revision(revisionOf(pod))).Pod(), member.Pod()
	pod.Labels, pod.Annotations = revised(pod.Labels, from.Labels, to.Labels), revised(pod.Annotations, from.Annotations, to.Annotations)
	if !p.awaitsImages(in, from) {
		return
	}
	replaced := map[string]string{}
	maps.Copy(replaced, note[string](pod, replacedAnnotation))
	for i, wanted := range to.Spec.Containers {
		at := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == wanted.Name })
		if at >= 0 && wanted.Image != from.Spec.Containers[i].Image {
			pod.Spec.Containers[at].Image, replaced[wanted.Name] = wanted.Image, containerStatus(pod, wanted.Name).ContainerID
		}
	}
	setNote(pod, replacedAnnotation, replaced)
}

func revised(live, from, to map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, live)
	maps.DeleteFunc(result, func(key, _ string) bool { _, was := from[key]; return was })
	maps.Copy(result, to)
	return result
}
