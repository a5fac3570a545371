// Package v1alpha1 holds the API of self-hosted GitHub Actions runners, which takes the manifests of
// actions-runner-controller's actions.summerwind.dev group.
//
// +kubebuilder:object:generate=true
// +groupName=actions.summerwind.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object paths=.

// GroupVersion is the group and version of the types in this package.
var GroupVersion = schema.GroupVersion{Group: "actions.summerwind.dev", Version: "v1alpha1"}

// AddToScheme registers the types in this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Runner{}, &RunnerList{},
		&RunnerReplicaSet{}, &RunnerReplicaSetList{},
		&RunnerDeployment{}, &RunnerDeploymentList{},
		&RunnerSet{}, &RunnerSetList{},
		&HorizontalRunnerAutoscaler{}, &HorizontalRunnerAutoscalerList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// ConditionReady is the condition that every kind has.
const ConditionReady = "Ready"

// Observation is the part of a status that every kind has.
type Observation struct {
	// ObservedGeneration is the generation that the status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// CredentialsSource names GitHub credentials that replace the controller's own.
type CredentialsSource struct {
	SecretRef SecretReference `json:"secretRef,omitzero"`
}

// SecretReference names a Secret in the same namespace.
type SecretReference struct {
	Name string `json:"name"`
}
