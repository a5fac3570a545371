package readiness

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/internal/kube/podcondition"
)

// stuckReasons are the kubelet's reasons for a container that it has tried and failed to run.
var stuckReasons = wordSet(`CrashLoopBackOff ImagePullBackOff ErrImagePull ErrImageNeverPull InvalidImageName
	ImageInspectError RegistryUnavailable SignatureValidationFailed CreateContainerConfigError CreateContainerError
	RunContainerError PreCreateHookError PreStartHookError PostStartHookError`)

// Pod judges a pod. One that has run to its end is ready or failed.
func Pod(pod *corev1.Pod) Result {
	if pod == nil {
		return verdict(Unknown, "no object")
	}
	if pod.DeletionTimestamp != nil {
		return deleting(pod.Finalizers)
	}
	status := &pod.Status
	if seen := (observation{pod.Generation, status.ObservedGeneration, status.ObservedGeneration > 0}); seen.stale() {
		return seen.waiting()
	}
	containers := containersOf(status)
	switch status.Phase {
	case corev1.PodSucceeded:
		return verdict(Ready, "completed")
	case corev1.PodFailed:
		return verdict(Failed, cmp.Or(sentence(status.Reason, status.Message), firstOf(containers, container.crash), "the pod failed"))
	}
	if cause := cmp.Or(firstOf(containers, container.stuck), firstOf(containers, container.crash)); cause != "" {
		return verdict(Failing, cause)
	}
	if scheduled := podcondition.Find(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		if scheduled.Reason == corev1.PodReasonUnschedulable {
			return verdict(Waiting, scheduled.Reason, scheduled.Message) // a node may yet come
		}
		return verdict(Waiting, "not scheduled", scheduled.Reason, scheduled.Message)
	}
	ready := podcondition.Find(pod, corev1.PodReady)
	if ready.Status == corev1.ConditionTrue {
		return verdict(Ready, "running and ready")
	}
	return verdict(Waiting, cmp.Or(firstOf(containers, container.awaited), sentence(ready.Reason, ready.Message),
		sentence(status.Reason, status.Message), string(cmp.Or(status.Phase, corev1.PodPending))+", not ready"))
}

type container struct {
	*corev1.ContainerStatus
	title string
}

func containersOf(status *corev1.PodStatus) []container {
	var all []container
	for i, c := range status.InitContainerStatuses {
		all = append(all, container{&status.InitContainerStatuses[i], "init container " + c.Name})
	}
	for i, c := range status.ContainerStatuses {
		all = append(all, container{&status.ContainerStatuses[i], "container " + c.Name})
	}
	return all
}

func firstOf(containers []container, describe func(container) string) string {
	for _, c := range containers {
		if text := describe(c); text != "" {
			return text
		}
	}
	return ""
}

func (c container) stuck() string {
	waiting := c.State.Waiting
	if waiting == nil || !stuckReasons.Has(waiting.Reason) {
		return ""
	}
	if last := c.LastTerminationState.Terminated; last != nil && waiting.Reason == "CrashLoopBackOff" {
		return sentence(c.title, waiting.Reason+" after "+exit(last), waiting.Message)
	}
	return sentence(c.title, waiting.Reason, waiting.Message)
}

// crash covers the part of a crash loop in which the kubelet shows the dead container, not the back-off.
// It leaves out the termination message, which is the program's own output and may hold anything.
func (c container) crash() string {
	if ended := c.State.Terminated; ended != nil && ended.ExitCode != 0 {
		return sentence(c.title, "ended with "+exit(ended))
	}
	return ""
}

func (c container) awaited() string {
	switch {
	case c.Ready, c.State.Terminated != nil:
		return ""
	case c.State.Waiting != nil:
		return sentence(c.title, c.State.Waiting.Reason, c.State.Waiting.Message)
	case c.State.Running != nil:
		return sentence(c.title, "running, not ready")
	}
	return sentence(c.title, "not ready")
}

func exit(ended *corev1.ContainerStateTerminated) string {
	if ended.Reason == "" || ended.Reason == "Error" {
		return fmt.Sprintf("exit code %d", ended.ExitCode)
	}
	return fmt.Sprintf("exit code %d (%s)", ended.ExitCode, ended.Reason)
}
