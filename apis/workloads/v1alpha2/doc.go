// Package v1alpha2 holds the RoleBasedGroup API, which takes the manifests of both generations of
// the rbg project's workloads.x-k8s.io/v1alpha2 schema.
//
// +kubebuilder:object:generate=true
// +groupName=workloads.x-k8s.io
package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object paths=.

// GroupVersion is the group and version of the types in this package.
var GroupVersion = schema.GroupVersion{Group: "workloads.x-k8s.io", Version: "v1alpha2"}

// AddToScheme registers the types in this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&RoleBasedGroup{}, &RoleBasedGroupList{},
		&RoleBasedGroupSet{}, &RoleBasedGroupSetList{},
		&CoordinatedPolicy{}, &CoordinatedPolicyList{},
		&ClusterEngineRuntimeProfile{}, &ClusterEngineRuntimeProfileList{},
		&RoleBasedGroupScalingAdapter{}, &RoleBasedGroupScalingAdapterList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
