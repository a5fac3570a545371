package runnerpod

import "github.com/crdlink/crdlink/apis/actions/v1alpha1"

// Warnings names the settings that are valid, but will not do what they seem to.
func Warnings(spec *v1alpha1.RunnerSpec) (found []string) {
	if spec.Repository != "" && spec.Group != "" {
		found = append(found, "group does nothing, as a repository's runners have none; remove it, or use organization")
	}
	if dockerWithin(spec) && spec.Image == "" && container(spec.Containers, runnerName).Image == "" {
		found = append(found, "dockerdWithinRunnerContainer needs an image that starts Docker, which the default one does not; set image")
	}
	return found
}
