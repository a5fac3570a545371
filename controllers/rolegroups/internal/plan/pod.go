package plan

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/distribution/reference"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
	"github.com/crdlink/crdlink/internal/kube/podcondition"
)

// What is kept on a pod. Each key names its format's version.
const (
	epochAnnotation = "crdlink.dev/epoch.v1"
	// sizeAnnotation is the number of pods in the instance, which shows that one is missing even if the revision is lost.
	sizeAnnotation = "crdlink.dev/instance-size.v1"
	// baselineAnnotation holds a baseline for each container that is watched, while the instance is monitored.
	baselineAnnotation = "crdlink.dev/restart-baseline.v1"
	// replacedAnnotation holds a replacement for each container whose image was changed.
	replacedAnnotation = "crdlink.dev/replaced-containers.v1"
	// portsAnnotation lists the allocated ports that the pod's variables hold.
	portsAnnotation = "crdlink.dev/ports.v1"
)

// podOf leaves out the annotations above, which a template may have if it was copied from a pod.
func podOf(member desired.Member) *corev1.Pod {
	pod := member.Pod()
	for _, key := range []string{epochAnnotation, sizeAnnotation, baselineAnnotation, replacedAnnotation, portsAnnotation} {
		delete(pod.Annotations, key)
	}
	return pod
}

// complete reports whether these are all of an instance's pods, and none is on its way out.
func complete(pods []*corev1.Pod) bool {
	if len(pods) == 0 || slices.ContainsFunc(pods, terminating) {
		return false
	}
	size, _ := strconv.Atoi(pods[0].Annotations[sizeAnnotation]) // if it is spoilt, the revision must tell
	return len(pods) >= size
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// indexOf is negative for a pod whose label has been spoilt.
func indexOf(pod *corev1.Pod) int32 {
	index, err := strconv.ParseInt(pod.Labels[rbg.InstanceIndexLabel], 10, 32)
	if err != nil {
		return -1
	}
	return int32(index)
}

func epochOf(pod *corev1.Pod) int64 {
	epoch, _ := strconv.ParseUint(pod.Annotations[epochAnnotation], 10, 62)
	return int64(epoch)
}

func revisionOf(pod *corev1.Pod) string { return pod.Labels[appsv1.ControllerRevisionHashLabelKey] }

func terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

func failed(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }

// note reads a JSON annotation that has a value for each container. It is nil if there is none that can be read.
func note[T any](pod *corev1.Pod, key string) map[string]T {
	var values map[string]T
	if text, found := pod.Annotations[key]; !found || json.Unmarshal([]byte(text), &values) != nil {
		return nil
	}
	return values
}

func setNote[T any](pod *corev1.Pod, key string, values map[string]T) {
	text, _ := json.Marshal(values) // plain values
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, string(text))
}

func runningWith(pod *corev1.Pod, conditions ...corev1.PodConditionType) bool {
	return pod.Status.Phase == corev1.PodRunning && every(conditions, func(kind corev1.PodConditionType) bool {
		return podcondition.Find(pod, kind).Status == corev1.ConditionTrue
	})
}

// readiness is all that a ready pod shows. Ready alone would lag behind the gates by the kubelet's delay.
var readiness = []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady, rbg.InPlaceUpdateReady, rbg.InstancePodReady}

func podReady(pod *corev1.Pod) bool { return runningWith(pod, readiness...) }

func containerStatus(pod *corev1.Pod, name string) corev1.ContainerStatus {
	if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == name }); i >= 0 {
		return pod.Status.ContainerStatuses[i]
	}
	return corev1.ContainerStatus{}
}

// sameImage allows for runtimes, which report a name with its default registry and tag.
func sameImage(a, b string) bool {
	full := func(image string) string {
		named, err := reference.ParseNormalizedNamed(image)
		if err != nil {
			return image
		}
		return reference.TagNameOnly(named).String()
	}
	return a == b || full(a) == full(b)
}

// trouble says what keeps a pod from running, unless it is merely starting.
func trouble(pod *corev1.Pod) string {
	if scheduled := podcondition.Find(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		return scheduled.Reason
	}
	if phase := pod.Status.Phase; !terminating(pod) && (phase == corev1.PodFailed || phase == corev1.PodSucceeded) {
		return string(phase)
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := c.State.Waiting; waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason) {
			return "container " + c.Name + " is in " + waiting.Reason
		}
	}
	return ""
}
