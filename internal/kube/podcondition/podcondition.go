// Package podcondition reads a pod's conditions, for which k8s.io/api has no helper.
package podcondition

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Find returns an empty condition if the pod has none of that kind.
func Find(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}
