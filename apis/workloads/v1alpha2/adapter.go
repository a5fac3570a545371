package v1alpha2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RoleBasedGroupScalingAdapter gives one role a scale subresource, for an autoscaler to drive.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=rbgsa
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RoleBasedGroupScalingAdapter struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AdapterSpec   `json:"spec"`
	Status AdapterStatus `json:"status,omitzero"`
}

// RoleBasedGroupScalingAdapterList is a list of RoleBasedGroupScalingAdapters.
//
// +kubebuilder:object:root=true
type RoleBasedGroupScalingAdapterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RoleBasedGroupScalingAdapter `json:"items"`
}

// AdapterSpec names a role, and the replicas wanted for it.
type AdapterSpec struct {
	ScaleTargetRef ScaleTarget `json:"scaleTargetRef"`
	// Replicas is copied from the role on binding. Later changes are written to the role.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Replicas *int32 `json:"replicas,omitempty"`
}

// ScaleTarget is a role of a group in the same namespace.
type ScaleTarget struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// +kubebuilder:validation:MinLength=1
	Role string `json:"role"`
}

// The phases of an adapter.
const (
	Bound    = "Bound"
	NotBound = "NotBound"
)

// AdapterStatus mirrors the role.
type AdapterStatus struct {
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	Phase              string `json:"phase,omitempty"`
	// +optional
	Replicas int32 `json:"replicas"`
	// +optional
	ReadyReplicas int32        `json:"readyReplicas"`
	LastScaleTime *metav1.Time `json:"lastScaleTime,omitempty"`
	// Selector finds one pod of each instance, or every pod of custom components.
	Selector string `json:"selector,omitempty"`
}
