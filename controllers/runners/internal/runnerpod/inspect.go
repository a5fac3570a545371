package runnerpod

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/internal/kube/podcondition"
)

// Stage is how far the runner container has come.
type Stage int

// The stages. The runner may be registering, or running a job, only while Starting or Running.
const (
	Absent Stage = iota
	Unscheduled
	// Blocked cannot start as things are, such as for want of an image.
	Blocked
	Starting
	Running
	Succeeded
	Failed
	// Stopped is being deleted and has no grace period left, though its status says that it starts or runs.
	Stopped
)

// Progress is what a pod says about its runner.
type Progress struct {
	Stage       Stage
	Terminating bool
	Ready       bool
	// NodeLost says that Kubernetes has marked the pod as not ready because its node is silent.
	NodeLost bool
	// Since is when the runner container started, or else when a node took the pod.
	Since time.Time
	// Reason and Message say what is wrong, if anything is known to be.
	Reason, Message string
}

// Inspect takes nil for a pod that does not exist.
func Inspect(pod *corev1.Pod) Progress {
	if pod == nil {
		return Progress{}
	}
	p := Progress{
		Stage: Starting, Terminating: pod.DeletionTimestamp != nil, Ready: podcondition.Find(pod, corev1.PodReady).Status == corev1.ConditionTrue,
		Since: cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time,
	}
	var runner corev1.ContainerState
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == ContainerName {
			runner = c.State
		}
	}
	p.Reason, p.Message = trouble(pod)
	switch exit := runner.Terminated; {
	// The sidecar keeps a pod Running after its runner has gone.
	case exit != nil && exit.ExitCode == 0, pod.Status.Phase == corev1.PodSucceeded:
		p.Stage = Succeeded
	case exit != nil, pod.Status.Phase == corev1.PodFailed:
		p.Stage = Failed
		p.Message = cmp.Or(pod.Status.Message, p.Message, "the pod failed")
	case !canRegister(pod):
		p.Stage = Blocked
	case runner.Running != nil:
		p.Stage, p.Since = Running, runner.Running.StartedAt.Time
	case pod.Spec.NodeName == "":
		scheduled := podcondition.Find(pod, corev1.PodScheduled)
		p.Stage = Unscheduled
		p.Reason = scheduled.Reason
		p.Message = scheduled.Message
	case blocked(runner) || slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool { return blocked(c.State) }):
		p.Stage = Blocked
	}
	if (p.Stage == Starting || p.Stage == Running) && GraceEnded(pod) {
		p.Stage = Stopped
	}
	p.NodeLost = nodeLost(pod)
	return p
}

// GraceEnded reports whether only finalizers keep a deleted pod.
func GraceEnded(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0
}

// nodeLost goes by the pod, which spares a watch on nodes. The node controller changes Ready alone, and gives no readiness gate as the reason.
func nodeLost(pod *corev1.Pod) bool {
	ready := podcondition.Find(pod, corev1.PodReady)
	return ready.Status == corev1.ConditionFalse && ready.Reason != "ReadinessGatesNotReady" &&
		podcondition.Find(pod, corev1.ContainersReady).Status == corev1.ConditionTrue
}

func blocked(state corev1.ContainerState) bool {
	return state.Waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, state.Waiting.Reason)
}

// trouble describes the first container that cannot start or has failed. It leaves out a termination message, which
// the container wrote and may hold its token.
func trouble(pod *corev1.Pod) (reason, message string) {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	if i := slices.IndexFunc(statuses, func(c corev1.ContainerStatus) bool { return c.Name == ContainerName }); i >= 0 {
		statuses[0], statuses[i] = statuses[i], statuses[0]
	}
	for _, c := range statuses {
		if waiting := c.State.Waiting; blocked(c.State) {
			return waiting.Reason, strings.TrimSuffix(fmt.Sprintf("container %s cannot start: %s: %s", c.Name, waiting.Reason, waiting.Message), ": ")
		}
		if exit := c.State.Terminated; exit != nil && exit.ExitCode != 0 {
			return "ContainerFailed", fmt.Sprintf("container %s exited with code %d (%s)", c.Name, exit.ExitCode, cmp.Or(exit.Reason, "Error"))
		}
	}
	return "", ""
}

// Token is the registration token that a pod was given.
func Token(pod *corev1.Pod) string { return variables(pod)["RUNNER_TOKEN"] }

// canRegister is false for a pod that a StatefulSet made without actions-runner-controller's webhook.
func canRegister(pod *corev1.Pod) bool {
	_, ofRunnerSet := pod.Labels[v1alpha1.RunnerSetNameLabel]
	runner := container(pod.Spec.Containers, ContainerName)
	return !ofRunnerSet || hasVariable(runner.Env, "RUNNER_TOKEN") || hasVariable(runner.Env, "RUNNER_NAME")
}

func variables(pod *corev1.Pod) map[string]string {
	env := map[string]string{}
	for _, v := range container(pod.Spec.Containers, ContainerName).Env {
		env[v.Name] = v.Value
	}
	return env
}

// Registration reads from a pod where it registers, for when no Runner has that on record.
func Registration(pod *corev1.Pod) v1alpha1.Registration {
	env := variables(pod)
	registration := v1alpha1.Registration{
		Scope:      v1alpha1.Scope{Enterprise: env["RUNNER_ENTERPRISE"], Organization: env["RUNNER_ORG"], Repository: env["RUNNER_REPO"]},
		Labels:     strings.FieldsFunc(env["RUNNER_LABELS"], func(r rune) bool { return r == ',' }),
		PodCreated: true,
		OwnAccount: pod.Spec.ServiceAccountName == pod.Name,
	}
	// An ID that does not parse is one that is not known yet.
	registration.ID, _ = strconv.ParseInt(pod.Annotations[IDAnnotation], 10, 64)
	if name := pod.Annotations[secretAnnotation]; name != "" {
		registration.CredentialsFrom = &v1alpha1.CredentialsSource{SecretRef: v1alpha1.SecretReference{Name: name}}
	}
	return registration
}
