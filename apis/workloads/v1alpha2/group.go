package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// RoleBasedGroup runs several cooperating roles as one application.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=rbg
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Updating",type=string,JSONPath=`.status.conditions[?(@.type=="RollingUpdateInProgress")].reason`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name must be a DNS label: no dots, and at most 63 characters"
type RoleBasedGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   RoleBasedGroupSpec   `json:"spec"`
	Status RoleBasedGroupStatus `json:"status,omitzero"`
}

// RoleBasedGroupList is a list of RoleBasedGroups.
//
// +kubebuilder:object:root=true
type RoleBasedGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RoleBasedGroup `json:"items"`
}

// RoleBasedGroupSpec lists the roles.
type RoleBasedGroupSpec struct {
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	Roles []Role `json:"roles"`
	// +listType=map
	// +listMapKey=name
	RoleTemplates []RoleTemplate `json:"roleTemplates,omitempty"`
}

// RoleTemplate is a pod template that roles share.
type RoleTemplate struct {
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=63
	Name     string      `json:"name"`
	Template PodTemplate `json:"template"`
}

// PodTemplate is a pod template, or a strategic merge patch on one. The controller checks it: with its schema
// in five places, the CRD would weigh over a megabyte and take seconds to install.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:Type=object
type PodTemplate struct {
	runtime.RawExtension `json:",inline"`
}

// The group's conditions.
const (
	ConditionReady                   = "Ready"
	ConditionRollingUpdateInProgress = "RollingUpdateInProgress"
)

// The reasons of Ready.
const (
	ReasonAllRolesReady = "AllRolesReady"
	ReasonRoleNotReady  = "RoleNotReady"
	ReasonInvalidSpec   = "InvalidSpec"
	ReasonNameConflict  = "NameConflict"

	ReasonPodGroupUnavailable = "PodGroupUnavailable"
	ReasonPortsExhausted      = "PortsExhausted"
	ReasonProfileNotFound     = "ProfileNotFound"
)

// The reasons of RollingUpdateInProgress.
const (
	ReasonUpdating      = "Updating"
	ReasonPaused        = "Paused"
	ReasonUpdateBlocked = "UpdateBlocked"
	ReasonUpToDate      = "UpToDate"
)

// RoleBasedGroupStatus describes the roles.
type RoleBasedGroupStatus struct {
	// ObservedGeneration is the generation that was reconciled.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// ObservedAnnotations are those of this API that were reconciled, as KEY=VALUE. An edit to them changes no generation.
	// +optional
	// +nullable
	ObservedAnnotations []string `json:"observedAnnotations"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// RoleStatuses is in the order of the spec.
	RoleStatuses []RoleStatus `json:"roleStatuses,omitempty"`
}

// RoleStatus counts a role's instances, not its pods.
type RoleStatus struct {
	Name string `json:"name"`
	// Replicas have at least one pod.
	Replicas      int32 `json:"replicas"`
	ReadyReplicas int32 `json:"readyReplicas"`
	// UpdatedReplicas are on the newest revision.
	// +optional
	UpdatedReplicas int32      `json:"updatedReplicas"`
	Instances       []Instance `json:"instances,omitempty"`
	// Ports are stored before any pod is given one.
	Ports []AllocatedPort `json:"ports,omitempty"`
}

// AllocatedPort is the number of a port that a component asks for.
type AllocatedPort struct {
	PortOwner `json:",inline"`
	Number    int32 `json:"number"`
}

// PortOwner says whose a port is.
type PortOwner struct {
	Component string `json:"component"`
	Name      string `json:"name"`
	// RoleScoped says that the component's pods share the port, in all instances.
	RoleScoped bool `json:"roleScoped,omitempty"`
	// Otherwise Index is that of the instance, and ID that of the pod in its component.
	Index int32 `json:"index,omitempty"`
	ID    int32 `json:"id,omitempty"`
}

// Instance records what was decided for one instance. It is stored before any pod is touched.
type Instance struct {
	Index int32 `json:"index"`
	// Revision is the one that its pods have, or are being brought to.
	Revision string `json:"revision"`
	// Epoch rises each time that the instance is recreated. Pods of a lower one are deleted.
	// +optional
	Epoch int64 `json:"epoch"`
	// RestartCount is the number of recent recreations that failures have caused.
	// +optional
	RestartCount    int32        `json:"restartCount"`
	LastRestartTime *metav1.Time `json:"lastRestartTime,omitempty"`
	// Updating lasts from a change of revision until the instance is ready again.
	Updating bool `json:"updating,omitempty"`
	// Surge marks an instance that lasts only as long as a rollout.
	Surge bool `json:"surge,omitempty"`
}
