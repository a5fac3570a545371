// Package pods links pods to a row, by ownership at any depth and by selector.
package pods

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// Pod is a linked pod.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	Version         string
	Created         time.Time
	// Family holds the UIDs of the pod and of all its ancestors, the nearest first.
	Family []types.UID
	readiness.Result
	Phase       corev1.PodPhase
	Terminating bool
	// Unschedulable is set while no node fits the pod.
	Unschedulable bool
	// Restarts counts those of all its containers.
	Restarts int32
	// Started is set once a container has run, and so may have a log.
	Started bool
	// Selected is set when one of the row's selectors matches the pod.
	Selected bool
	// Controlled is set when a controller owns the pod, and so would replace it.
	Controlled bool
	Labels     map[string]string
	// Images says since when each image has run: after a change in place, that is later than Created.
	Images map[string]time.Time
	// Ports are the TCP ports that its containers declare.
	Ports []int32

	runs []run
}

// Ref names the pod.
func (p Pod) Ref() manifest.Ref {
	return manifest.Ref{Kind: "Pod", Namespace: p.Namespace, Name: p.Name}
}

// Active reports whether the pod is neither finished nor terminating.
func (p Pod) Active() bool {
	return !p.Terminating && p.Phase != corev1.PodSucceeded && p.Phase != corev1.PodFailed
}

func summarise(item cluster.Item, family []types.UID) Pod {
	summary := Pod{Family: family, Namespace: item.Namespace, Name: item.Name, UID: item.UID, Terminating: item.DeletedAt != nil, Version: item.ResourceVersion}
	var pod corev1.Pod
	if err := item.Into(&pod); err != nil {
		summary.Result = readiness.Result{Verdict: readiness.Unknown, Message: "cannot be decoded: " + err.Error()}
		return summary
	}
	summary.Created = pod.CreationTimestamp.Time
	summary.Phase = pod.Status.Phase
	summary.Result = readiness.Pod(&pod)
	summary.runs = runsOf(&pod, time.Now())
	summary.Unschedulable = slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
	summary.Controlled = metav1.GetControllerOf(&pod) != nil
	summary.Labels = pod.Labels
	summary.Started = pod.Status.Phase != corev1.PodPending || slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), hasRun)
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		summary.Restarts += container.RestartCount
	}
	summary.Images = map[string]time.Time{}
	for _, container := range append(pod.Spec.Containers, pod.Spec.InitContainers...) {
		since, runs := runningSince(&pod, container)
		if other, shared := summary.Images[container.Image]; runs && (!shared || since.Before(other)) {
			summary.Images[container.Image] = since
		}
		for _, port := range container.Ports {
			if port.Protocol == "" || port.Protocol == corev1.ProtocolTCP {
				summary.Ports = append(summary.Ports, port.ContainerPort)
			}
		}
	}
	return summary
}

func hasRun(status corev1.ContainerStatus) bool {
	return status.State.Waiting == nil || status.LastTerminationState.Terminated != nil
}

// runningSince reports false for an image that was put in place, and that its container has yet to start.
func runningSince(pod *corev1.Pod, container corev1.Container) (time.Time, bool) {
	for _, status := range pod.Status.ContainerStatuses {
		running := status.State.Running
		switch {
		case status.Name != container.Name:
		// A runtime may report the image with its default registry in front.
		case pod.Generation > 1 && (running == nil || !strings.HasSuffix(status.Image, container.Image)):
			return time.Time{}, false
		case running != nil && status.RestartCount > 0:
			return running.StartedAt.Time, true
		}
	}
	return pod.CreationTimestamp.Time, true
}
