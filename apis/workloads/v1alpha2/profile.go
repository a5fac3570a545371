package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ClusterEngineRuntimeProfile holds containers and volumes that roles add to their pods.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type ClusterEngineRuntimeProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ProfileSpec `json:"spec,omitzero"`
	Status Observation `json:"status,omitzero"`
}

// ClusterEngineRuntimeProfileList is a list of ClusterEngineRuntimeProfiles.
//
// +kubebuilder:object:root=true
type ClusterEngineRuntimeProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterEngineRuntimeProfile `json:"items"`
}

// ReasonValid is that of a profile's Ready, unless it is ReasonInvalidSpec.
const ReasonValid = "Valid"

// ProfileSpec has the lists of a pod's spec. As with a PodTemplate, the controller checks them.
type ProfileSpec struct {
	// +kubebuilder:validation:items:XPreserveUnknownFields
	InitContainers []runtime.RawExtension `json:"initContainers,omitempty"`
	// +kubebuilder:validation:items:XPreserveUnknownFields
	Containers []runtime.RawExtension `json:"containers,omitempty"`
	// +kubebuilder:validation:items:XPreserveUnknownFields
	Volumes []runtime.RawExtension `json:"volumes,omitempty"`
	// UpdateStrategy says whether an edit rolls the roles that use the profile. The default is NoUpdate.
	// +kubebuilder:validation:Enum=NoUpdate;RollingUpdate
	UpdateStrategy string `json:"updateStrategy,omitempty"`
}

// ProfileRollingUpdate is the updateStrategy under which an edit to a profile rolls its roles.
const ProfileRollingUpdate = "RollingUpdate"
