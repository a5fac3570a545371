package v1alpha2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RoleBasedGroupSet keeps a number of like groups, named SET-0 and up.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=rbgs
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type RoleBasedGroupSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   SetSpec   `json:"spec"`
	Status SetStatus `json:"status,omitzero"`
}

// RoleBasedGroupSetList is a list of RoleBasedGroupSets.
//
// +kubebuilder:object:root=true
type RoleBasedGroupSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RoleBasedGroupSet `json:"items"`
}

// SetSpec says how many groups there are, and what each is.
type SetSpec struct {
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	Replicas      *int32        `json:"replicas,omitempty"`
	GroupTemplate GroupTemplate `json:"groupTemplate"`
}

// GroupTemplate describes each group of a set.
type GroupTemplate struct {
	GroupMetadata `json:",inline"`
	// Metadata is another place for labels and annotations. Those beside it win.
	Metadata GroupMetadata      `json:"metadata,omitzero"`
	Spec     RoleBasedGroupSpec `json:"spec"`
}

// GroupMetadata is put on each group of a set.
type GroupMetadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// The reasons of a set's Ready, besides ReasonInvalidSpec and ReasonNameConflict.
const (
	ReasonAllReplicasReady = "AllReplicasReady"
	ReasonReplicasNotReady = "ReplicasNotReady"
)

// SetStatus counts the groups that are not being deleted.
type SetStatus struct {
	Observation `json:",inline"`
	// +optional
	Replicas int32 `json:"replicas"`
	// ReadyReplicas have the current template, have observed it, and are Ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
}

// Observation is what the controller has made of one generation.
type Observation struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
