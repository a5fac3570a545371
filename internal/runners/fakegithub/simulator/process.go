package simulator

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/internal/kube/podcondition"
	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
)

const (
	podLabel      = "actions-runner"
	containerName = "runner"
)

// process is the program that a pod's runner container would be running.
type process struct {
	pod *corev1.Pod
	// env holds the variables that the pod gives as plain values.
	env map[string]string
	// started is set once any simulated start delay is over.
	started bool
}

// processOf returns nil unless the container is simulated and running. A deletion ends it at once, as it signals the real one.
func processOf(pod *corev1.Pod) *process {
	spec := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == containerName })
	status := slices.IndexFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == containerName && c.State.Running != nil && strings.HasPrefix(c.ContainerID, "simulated://")
	})
	if spec < 0 || status < 0 || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		return nil
	}
	// That is how Kubernetes marks the pods of a node that has stopped answering.
	ready := podcondition.Find(pod, corev1.PodReady)
	containersReady := podcondition.Find(pod, corev1.ContainersReady)
	if ready.Status == corev1.ConditionFalse && containersReady.Status == corev1.ConditionTrue && len(pod.Spec.ReadinessGates) == 0 {
		return nil
	}
	p := &process{pod: pod, env: map[string]string{}, started: pod.Status.ContainerStatuses[status].Ready}
	for _, variable := range pod.Spec.Containers[spec].Env {
		// A kubelet reads $$ as an escaped $.
		p.env[variable.Name] = strings.ReplaceAll(variable.Value, "$$", "$")
	}
	return p
}

func (p *process) runner() fakegithub.Runner {
	ephemeral, err := strconv.ParseBool(p.env["RUNNER_EPHEMERAL"])
	return fakegithub.Runner{
		Scope:     github.Scope{Enterprise: p.env["RUNNER_ENTERPRISE"], Organization: p.env["RUNNER_ORG"], Repository: p.env["RUNNER_REPO"]},
		Name:      p.env["RUNNER_NAME"],
		Labels:    strings.FieldsFunc(p.env["RUNNER_LABELS"], func(r rune) bool { return r == ',' }),
		Group:     p.env["RUNNER_GROUP"],
		Ephemeral: ephemeral || err != nil,
	}
}

// exitPatch ends the runner container alone. The UID keeps it from a later pod of the same name.
func exitPatch(pod *corev1.Pod, code int) []byte {
	return fmt.Appendf(nil,
		`{"metadata": {"uid": %q, "annotations": {"crdlink.dev/simulate-containers": %q, "crdlink.dev/simulate-exit-code": "%d"}}}`,
		pod.UID, containerName, code)
}
