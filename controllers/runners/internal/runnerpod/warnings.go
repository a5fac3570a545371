package runnerpod

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

// Warnings names the settings that are valid, but will not do what they seem to.
func Warnings(spec *v1alpha1.RunnerSpec) (found []string) {
	if spec.Repository != "" && spec.Group != "" {
		found = append(found, "group does nothing, as a repository's runners have none; remove it, or use organization")
	}
	if dockerWithin(spec) && spec.Image == "" && container(spec.Containers, ContainerName).Image == "" {
		found = append(found, "dockerdWithinRunnerContainer needs an image that starts Docker, which the default one does not; set image")
	}
	if spec.WorkVolumeClaimTemplate != nil && !InContainerMode(spec) {
		found = append(found, "workVolumeClaimTemplate does nothing without containerMode: kubernetes")
	}
	if InContainerMode(spec) && (ptr.Deref(spec.DockerEnabled, false) || ptr.Deref(spec.DockerdWithinRunnerContainer, false)) {
		found = append(found, "containerMode runs without Docker, so dockerEnabled and dockerdWithinRunnerContainer do nothing")
	}
	if InContainerMode(spec) && !ptr.Deref(copiedFields("", spec).AutomountServiceAccountToken, true) {
		found = append(found, "containerMode cannot create a job's pods without the account's token; remove automountServiceAccountToken: false")
	}
	if HasSidecar(spec) && lacksStopTimeout(spec) {
		found = append(found, stopTimeoutVariable+" is set for the runner alone, so Docker stops after 15 s; set it for the container docker too")
	}
	return found
}

// lacksStopTimeout is false for a sidecar that may get the variable through envFrom, or has a hook of its own.
func lacksStopTimeout(spec *v1alpha1.RunnerSpec) bool {
	runner := container(spec.Containers, ContainerName)
	docker := container(spec.Containers, dockerName)
	return hasVariable(slices.Concat(runner.Env, spec.Env), stopTimeoutVariable) &&
		!hasVariable(slices.Concat(docker.Env, spec.DockerEnv), stopTimeoutVariable) && len(docker.EnvFrom) == 0 && docker.Lifecycle == nil
}
