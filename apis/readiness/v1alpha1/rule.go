package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Finalizer holds a rule until its taints have been released.
const Finalizer = "readiness.node.x-k8s.io/cleanup-taints"

// NodeReadinessRule keeps a taint on the nodes that it selects until chosen conditions hold.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=nrr
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.enforcementMode`
// +kubebuilder:printcolumn:name="Taint",type=string,JSONPath=`.spec.taint.key`
// +kubebuilder:printcolumn:name="Effect",type=string,JSONPath=`.spec.taint.effect`
// +kubebuilder:printcolumn:name="DryRun",type=boolean,JSONPath=`.spec.dryRun`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:selectablefield:JSONPath=`.spec.enforcementMode`
// +kubebuilder:selectablefield:JSONPath=`.spec.taint.key`
// +kubebuilder:selectablefield:JSONPath=`.spec.dryRun`
type NodeReadinessRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   RuleSpec   `json:"spec"`
	Status RuleStatus `json:"status,omitzero"`
}

// NodeReadinessRuleList is a list of NodeReadinessRules.
//
// +kubebuilder:object:root=true
type NodeReadinessRuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeReadinessRule `json:"items"`
}

// The values of enforcementMode and conditionPolicy.
const (
	BootstrapOnly = "bootstrap-only"
	Continuous    = "continuous"
	AllOf         = "allOf"
	AnyOf         = "anyOf"
)

// RuleSpec describes a rule. Only dryRun can be changed.
//
// +kubebuilder:validation:XValidation:rule="self.enforcementMode != 'bootstrap-only' || !has(self.conditionPolicy) || self.conditionPolicy != 'anyOf'",fieldPath=".conditionPolicy",message="anyOf is not allowed with bootstrap-only"
// +kubebuilder:validation:XValidation:rule="self.enforcementMode != 'bootstrap-only' || self.conditions.all(c, !has(c.defaultStatus))",fieldPath=".conditions",message="defaultStatus is not allowed with bootstrap-only"
// +kubebuilder:validation:XValidation:rule="(has(self.conditionPolicy) && self.conditionPolicy == 'anyOf') == (has(oldSelf.conditionPolicy) && oldSelf.conditionPolicy == 'anyOf')",fieldPath=".conditionPolicy",message="conditionPolicy is immutable; create a new rule, then delete this one"
type RuleSpec struct {
	// Conditions are the node conditions that are required.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="conditions is immutable; create a new rule, then delete this one"
	Conditions []Requirement `json:"conditions"`
	// ConditionPolicy says whether all of the conditions must be met, which is the default, or any one.
	// +kubebuilder:validation:Enum=allOf;anyOf
	ConditionPolicy string `json:"conditionPolicy,omitempty"`
	// EnforcementMode says whether a node is let go for good once it has met the conditions.
	// +kubebuilder:validation:Enum=bootstrap-only;continuous
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="enforcementMode is immutable; create a new rule, then delete this one"
	EnforcementMode string `json:"enforcementMode"`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="taint is immutable; create a new rule, then delete this one"
	Taint Taint `json:"taint"`
	// +kubebuilder:validation:XValidation:rule="has(self.matchLabels) && size(self.matchLabels) > 0 || has(self.matchExpressions) && size(self.matchExpressions) > 0",message="nodeSelector must not be empty; to select every node, require that kubernetes.io/hostname exists"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="nodeSelector is immutable; create a new rule, then delete this one"
	NodeSelector metav1.LabelSelector `json:"nodeSelector"`
	// DryRun reports what would be done, and changes no node.
	DryRun bool `json:"dryRun,omitempty"`
}

// Requirement is the status that one node condition must have.
type Requirement struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	Type string `json:"type"`
	// +kubebuilder:validation:Enum="True";"False";Unknown
	RequiredStatus corev1.ConditionStatus `json:"requiredStatus"`
	// DefaultStatus stands in for a condition that the node does not have. The default is Unknown.
	// +kubebuilder:validation:Enum="True";"False";Unknown
	DefaultStatus corev1.ConditionStatus `json:"defaultStatus,omitempty"`
}

// TaintPrefix starts the key of every taint that a rule can hold.
const TaintPrefix = "readiness.k8s.io/"

// Taint is what a node has while it does not meet the conditions.
type Taint struct {
	// +kubebuilder:validation:MaxLength=80
	// +kubebuilder:validation:Pattern=`^readiness\.k8s\.io/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	Key string `json:"key"`
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
	Value string `json:"value,omitempty"`
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect corev1.TaintEffect `json:"effect"`
}
