package plan

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/podcondition"
)

const (
	// badImage cannot be pulled.
	badImage = "app:bad"
	// twinImage has the digest of firstImage.
	firstImage, twinImage = "app:1", "app:twin"
)

// simPod is a pod of one container, with a stand-in for its kubelet.
type simPod struct {
	*corev1.Pod
	// read is the image that the kubelet last saw in the spec, and started the one that it last acted on.
	read, started string
	// behindSince is when the spec first had a change of image that the kubelet has yet to catch up with.
	behindSince time.Time
	// sick fails the readiness probe.
	sick bool
}

func (p *simPod) image() string { return p.Spec.Containers[0].Image }

func (p *simPod) container() *corev1.ContainerStatus { return &p.Status.ContainerStatuses[0] }

func (p *simPod) behind() bool { return p.started != p.image() || p.read != p.image() }

func (p *simPod) finished() bool {
	return p.Status.Phase == corev1.PodFailed || p.Status.Phase == corev1.PodSucceeded
}

func (p *simPod) is(kind corev1.PodConditionType) bool {
	return podcondition.Find(p.Pod, kind).Status == corev1.ConditionTrue
}

// sync acts on the spec as it was at the previous sync, so a slow kubelet starts images that have since been replaced.
func (p *simPod) sync(now time.Time) (changed bool) {
	if p.finished() {
		return p.publish(now)
	}
	changed = p.behind()
	if p.read != p.started {
		p.start(p.read)
	}
	p.read = p.image()
	return p.publish(now) || changed
}

func (p *simPod) start(image string) {
	c := p.container()
	p.started = image
	if image == badImage {
		c.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}
		return
	}
	// A runtime names an image in full, and by the tag under which it met the digest first.
	const prefix = "docker.io/library/"
	if twins := []string{prefix + firstImage, prefix + twinImage}; !slices.Contains(twins, c.Image) || !slices.Contains(twins, prefix+image) {
		c.Image = prefix + image
	}
	if c.ContainerID != "" {
		c.RestartCount++
	}
	c.ContainerID = fmt.Sprint(p.UID, "/", c.RestartCount)
	c.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	p.Status.Phase = corev1.PodRunning
}

func (p *simPod) publish(now time.Time) (changed bool) {
	containers := !p.finished() && !p.sick && p.container().State.Running != nil
	gates := every(p.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool { return p.is(gate.ConditionType) })
	set := func(kind corev1.PodConditionType, value bool) {
		if status := conditionStatus[value]; podcondition.Find(p.Pod, kind).Status != status {
			p.Status.Conditions = slices.DeleteFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
			p.Status.Conditions, changed = append(p.Status.Conditions, corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(now)}), true
		}
	}
	set(corev1.ContainersReady, containers)
	set(corev1.PodReady, containers && gates)
	return changed
}

// The mishaps that befall a pod.

func crash(p *simPod, s *sim) {
	if !p.finished() && p.container().State.Running != nil {
		p.start(p.started)
	}
	p.publish(s.now)
}

func fail(p *simPod, s *sim) {
	p.Status.Phase = corev1.PodFailed
	p.publish(s.now)
}

func evict(p *simPod, s *sim) { p.DeletionTimestamp = &metav1.Time{Time: s.now} }

// vanish is a deletion that is over before the controller sees it.
func vanish(p *simPod, s *sim) { delete(s.pods, p.Name) }

func sicken(p *simPod, s *sim) {
	p.sick = true
	p.publish(s.now)
}
