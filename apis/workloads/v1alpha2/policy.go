package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// CoordinatedPolicy keeps roles in step as they grow and update. It governs the group that has its name and namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=cpolicy
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type CoordinatedPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PolicySpec  `json:"spec"`
	Status Observation `json:"status,omitzero"`
}

// CoordinatedPolicyList is a list of CoordinatedPolicies.
//
// +kubebuilder:object:root=true
type CoordinatedPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CoordinatedPolicy `json:"items"`
}

// The reasons of a policy's Ready, besides ReasonInvalidSpec.
const (
	ReasonApplied       = "Applied"
	ReasonGroupNotFound = "GroupNotFound"
)

// PolicySpec lists the rules.
type PolicySpec struct {
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	Policies []PolicyRule `json:"policies"`
}

// PolicyRule ties some roles together. Those with no replicas take no part.
type PolicyRule struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	Roles    []string       `json:"roles"`
	Strategy PolicyStrategy `json:"strategy"`
}

// PolicyStrategy says in what the roles keep step.
type PolicyStrategy struct {
	RollingUpdate *CoordinatedUpdate  `json:"rollingUpdate,omitempty"`
	Scaling       *CoordinatedScaling `json:"scaling,omitempty"`
}

// CoordinatedUpdate needs two roles or more. Each amount is a number of instances or a percentage of a role's replicas.
//
// +kubebuilder:validation:XValidation:rule="!has(self.maxSkew) || type(self.maxSkew) == string || self.maxSkew >= -2147483648 && self.maxSkew <= 2147483647",fieldPath=".maxSkew",message="must be a count up to 2147483647, or a percentage"
// +kubebuilder:validation:XValidation:rule="!has(self.maxUnavailable) || type(self.maxUnavailable) == string || self.maxUnavailable >= -2147483648 && self.maxUnavailable <= 2147483647",fieldPath=".maxUnavailable",message="must be a count up to 2147483647, or a percentage"
// +kubebuilder:validation:XValidation:rule="!has(self.partition) || type(self.partition) == string || self.partition >= -2147483648 && self.partition <= 2147483647",fieldPath=".partition",message="must be a count up to 2147483647, or a percentage"
type CoordinatedUpdate struct {
	// MaxSkew is how far a role's update may lead the slowest. The default is no limit.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=16
	MaxSkew *intstr.IntOrString `json:"maxSkew,omitempty"`
	// MaxUnavailable replaces each role's own.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=16
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// Partition replaces each role's own. A percentage rounds up, but below 100% leaves one instance to update.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=16
	Partition *intstr.IntOrString `json:"partition,omitempty"`
}

// CoordinatedScaling has roles grow in batches.
//
// +kubebuilder:validation:XValidation:rule="!has(self.maxSkew) || type(self.maxSkew) == string || self.maxSkew >= -2147483648 && self.maxSkew <= 2147483647",fieldPath=".maxSkew",message="must be a count up to 2147483647, or a percentage"
type CoordinatedScaling struct {
	// MaxSkew is how far a role's growth may lead the slowest. The default is 100%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=16
	MaxSkew *intstr.IntOrString `json:"maxSkew,omitempty"`
	// Progression is what a batch must reach before the next. The default is OrderScheduled.
	// +kubebuilder:validation:Enum=OrderScheduled;OrderReady
	Progression string `json:"progression,omitempty"`
}

// OrderReady is the progression under which a batch must be ready, and not only have its nodes.
const OrderReady = "OrderReady"
