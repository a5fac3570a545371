package v1alpha2

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The API server does not check that an int32 fits, hence the maximums: one group that cannot be decoded would stop the
// controller from listing any. Patches are nullable because server-side apply makes null of one that is edited to {}.

// Role is a number of instances. An instance is one or more pods that start, update and fail together.
//
// +kubebuilder:validation:XValidation:rule="[has(self.standalonePattern), has(self.leaderWorkerPattern), has(self.customComponentsPattern), has(self.components)].exists_one(set, set)",message="set exactly one of standalonePattern, leaderWorkerPattern and customComponentsPattern (or components)"
type Role struct {
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Replicas *int32 `json:"replicas,omitempty"`
	// Labels and Annotations go to the role's pods, unless their template has the same keys.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Dependencies are the roles that must be ready before this one adds or updates an instance.
	Dependencies []string `json:"dependencies,omitempty"`

	StandalonePattern       *TemplateSource          `json:"standalonePattern,omitempty"`
	LeaderWorkerPattern     *LeaderWorkerPattern     `json:"leaderWorkerPattern,omitempty"`
	CustomComponentsPattern *CustomComponentsPattern `json:"customComponentsPattern,omitempty"`
	// Components is the older place of customComponentsPattern.components.
	// +kubebuilder:validation:MinItems=1
	Components []Component `json:"components,omitempty"`

	// RestartPolicy is the older place of the pattern's.
	// +kubebuilder:validation:Enum=None;RecreateRoleInstanceOnPodRestart;RecreateRBGOnPodRestart
	RestartPolicy   RestartPolicy    `json:"restartPolicy,omitempty"`
	RolloutStrategy *RolloutStrategy `json:"rolloutStrategy,omitempty"`
	// MinReadySeconds is how long an instance must have been ready before a rollout relies on it.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`
	// +kubebuilder:validation:Enum=Parallel;OrderedReady
	PodManagementPolicy string `json:"podManagementPolicy,omitempty"`
	// ServicePorts go to the discovery file only.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:XValidation:rule="self.port >= 0 && self.port <= 65535 && (!has(self.nodePort) || self.nodePort >= 0 && self.nodePort <= 65535)",message="port and nodePort must be from 0 to 65535"
	// +kubebuilder:validation:items:XValidation:rule="!has(self.targetPort) || type(self.targetPort) == string || self.targetPort >= 0 && self.targetPort <= 65535",message="targetPort must be a name, or from 0 to 65535"
	ServicePorts   []corev1.ServicePort `json:"servicePorts,omitempty"`
	ScalingAdapter *ScalingAdapter      `json:"scalingAdapter,omitempty"`

	// Workload is accepted and ignored: the group owns its pods directly.
	Workload *Workload `json:"workload,omitempty"`
	// EngineRuntimes add the containers and volumes of profiles to the pods, in this order.
	EngineRuntimes []EngineRuntime `json:"engineRuntimes,omitempty"`
}

// OrderedReady is the podManagementPolicy that adds and removes one instance at a time.
const OrderedReady = "OrderedReady"

// TemplateSource gives a pod template.
//
// +kubebuilder:validation:XValidation:rule="has(self.template) != has(self.templateRef)",message="set exactly one of template and templateRef"
type TemplateSource struct {
	Template    *PodTemplate `json:"template,omitempty"`
	TemplateRef *TemplateRef `json:"templateRef,omitempty"`
}

// TemplateRef names one of spec.roleTemplates.
type TemplateRef struct {
	Name string `json:"name"`
	// Patch is a strategic merge patch on that template.
	// +nullable
	Patch *PodTemplate `json:"patch,omitempty"`
}

// LeaderWorkerPattern makes each instance a leader and its workers.
type LeaderWorkerPattern struct {
	TemplateSource `json:",inline"`
	Restarts       `json:",inline"`
	// Size counts the leader too.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	Size *int32 `json:"size,omitempty"`
	// +nullable
	LeaderTemplatePatch *PodTemplate `json:"leaderTemplatePatch,omitempty"`
	// +nullable
	WorkerTemplatePatch *PodTemplate `json:"workerTemplatePatch,omitempty"`
	// SharedServiceSelection says which pods the role's Service selects. The default is LeaderOnly.
	// +kubebuilder:validation:Enum=LeaderOnly;All
	SharedServiceSelection string `json:"sharedServiceSelection,omitempty"`
}

// SelectAll is the sharedServiceSelection that takes in the workers.
const SelectAll = "All"

// CustomComponentsPattern makes each instance any sets of pods.
type CustomComponentsPattern struct {
	Restarts `json:",inline"`
	// +kubebuilder:validation:MinItems=1
	Components []Component `json:"components"`
}

// Component is a set of like pods in an instance.
type Component struct {
	Name string `json:"name"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Size *int32 `json:"size,omitempty"`
	// ServiceName replaces the role's Service as the pods' subdomain. That Service is yours to create.
	ServiceName string `json:"serviceName,omitempty"`
	// Labels and Annotations replace the template's of the same keys.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Template    PodTemplate       `json:"template"`
}

// RestartPolicy says what a pod's failure does to its instance.
type RestartPolicy string

// The restart policies. RecreateGroup was withdrawn, and acts as RecreateInstance.
const (
	RestartNone      RestartPolicy = "None"
	RecreateInstance RestartPolicy = "RecreateRoleInstanceOnPodRestart"
	RecreateGroup    RestartPolicy = "RecreateRBGOnPodRestart"
)

// Restarts holds a pattern's restart policy, in both its forms.
type Restarts struct {
	// RestartPolicy is the older form of restartPolicyConfig.type.
	// +kubebuilder:validation:Enum=None;RecreateRoleInstanceOnPodRestart
	RestartPolicy       RestartPolicy        `json:"restartPolicy,omitempty"`
	RestartPolicyConfig *RestartPolicyConfig `json:"restartPolicyConfig,omitempty"`
}

// RestartPolicyConfig is a restart policy with its back-off.
//
// +kubebuilder:validation:XValidation:rule="(has(self.maxDelaySeconds) ? self.maxDelaySeconds : 600) >= (has(self.baseDelaySeconds) ? self.baseDelaySeconds : 30)",message="maxDelaySeconds (600 by default) must be at least baseDelaySeconds (30 by default)"
type RestartPolicyConfig struct {
	// +kubebuilder:validation:Enum=None;RecreateRoleInstanceOnPodRestart
	Type RestartPolicy `json:"type,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	BaseDelaySeconds *int32 `json:"baseDelaySeconds,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MaxDelaySeconds *int32 `json:"maxDelaySeconds,omitempty"`
}

// RolloutStrategy says how a change of template reaches the instances.
type RolloutStrategy struct {
	// +kubebuilder:validation:Enum=RollingUpdate
	Type          string         `json:"type,omitempty"`
	RollingUpdate *RollingUpdate `json:"rollingUpdate,omitempty"`
}

// UpdateType says whether pods are changed in place.
//
// +kubebuilder:validation:Enum=InPlaceIfPossible;InPlaceOnly;RecreatePod
type UpdateType string

// The update types.
const (
	InPlaceIfPossible UpdateType = "InPlaceIfPossible"
	InPlaceOnly       UpdateType = "InPlaceOnly"
	RecreatePod       UpdateType = "RecreatePod"
)

// The rules for the amounts are on the struct, since Kubernetes 1.30 finds them too costly on the fields.

// RollingUpdate bounds a rollout. Each amount is a number of instances or a percentage of replicas.
//
// +kubebuilder:validation:XValidation:rule="!has(self.maxUnavailable) || !(self.maxUnavailable in [dyn(0), dyn('0%')]) || has(self.maxSurge) && !(self.maxSurge in [dyn(0), dyn('0%')])",message="maxUnavailable and maxSurge cannot both be zero"
// +kubebuilder:validation:XValidation:rule="!has(self.maxUnavailable) || type(self.maxUnavailable) == string || self.maxUnavailable >= 0 && self.maxUnavailable <= 2147483647",fieldPath=".maxUnavailable",message="must be from 0 to 2147483647, or a percentage"
// +kubebuilder:validation:XValidation:rule="!has(self.maxSurge) || type(self.maxSurge) == string || self.maxSurge >= 0 && self.maxSurge <= 2147483647",fieldPath=".maxSurge",message="must be from 0 to 2147483647, or a percentage"
// +kubebuilder:validation:XValidation:rule="!has(self.partition) || type(self.partition) == string || self.partition >= 0 && self.partition <= 2147483647",fieldPath=".partition",message="must be from 0 to 2147483647, or a percentage"
type RollingUpdate struct {
	Type UpdateType `json:"type,omitempty"`
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=16
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=16
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
	// Partition is the lowest index that is updated.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=16
	Partition *intstr.IntOrString `json:"partition,omitempty"`
	// Paused starts no updates. Scaling and healing go on.
	Paused                bool                   `json:"paused,omitempty"`
	InPlaceUpdateStrategy *InPlaceUpdateStrategy `json:"inPlaceUpdateStrategy,omitempty"`
}

// InPlaceUpdateStrategy tunes in-place updates.
type InPlaceUpdateStrategy struct {
	// GracePeriodSeconds is how long a pod is not ready before its images change.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	GracePeriodSeconds int32 `json:"gracePeriodSeconds,omitempty"`
}

// ScalingAdapter asks for a RoleBasedGroupScalingAdapter named <group>-<role>.
type ScalingAdapter struct {
	Enable bool              `json:"enable,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

// Workload names a kind that would run the role.
type Workload struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
}

// EngineRuntime names a ClusterEngineRuntimeProfile.
type EngineRuntime struct {
	ProfileName string `json:"profileName,omitempty"`
	// InjectContainers are the pod's containers that mount the profile's volumes.
	InjectContainers []string `json:"injectContainers,omitempty"`
	// Containers add args and env to the profile's containers of the same names.
	// +kubebuilder:validation:items:XPreserveUnknownFields
	Containers []runtime.RawExtension `json:"containers,omitempty"`
}
