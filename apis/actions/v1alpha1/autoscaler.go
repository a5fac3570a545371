package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HorizontalRunnerAutoscaler sets the replicas of a RunnerDeployment from demand.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=hra
// +kubebuilder:subresource:status
type HorizontalRunnerAutoscaler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status Observation `json:"status,omitzero"`
}

// HorizontalRunnerAutoscalerList is a list of HorizontalRunnerAutoscalers.
//
// +kubebuilder:object:root=true
type HorizontalRunnerAutoscalerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HorizontalRunnerAutoscaler `json:"items"`
}
