package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Stage is one transition in the simulated life of an object: which objects it fits, how long they wait, and what
// then happens to them.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Acts on",type=string,JSONPath=`.spec.resourceRef.kind`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Stage struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   StageSpec   `json:"spec"`
	Status StageStatus `json:"status,omitempty"`
}

// StageList is a list of Stages.
//
// +kubebuilder:object:root=true
type StageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Stage `json:"items"`
}

// StageSpec describes a transition.
type StageSpec struct {
	// ResourceRef is the kind that the Stage acts on.
	ResourceRef ResourceRef `json:"resourceRef"`
	// Selector picks the objects. Without one the Stage matches nothing; an empty one matches everything.
	Selector *Selector `json:"selector,omitempty"`
	// Weight is the Stage's share of the draw when several Stages match.
	Weight int64 `json:"weight,omitempty"`
	// WeightFrom reads the weight from the object.
	WeightFrom *Source `json:"weightFrom,omitempty"`
	// Delay is the time between the match and the actions.
	Delay *Delay `json:"delay,omitempty"`
	// ImmediateNextStage evaluates the answer to the last patch without waiting for the watch to deliver it.
	ImmediateNextStage bool `json:"immediateNextStage,omitempty"`
	// Steps are the actions, in order. When there are any, Next is ignored.
	Steps []Step `json:"steps,omitempty"`
	// Next is the older form of Steps.
	Next *Next `json:"next,omitempty"`
}

// StageStatus says whether the controller has loaded a Stage.
type StageStatus struct {
	// ObservedGeneration is the generation that the conditions describe.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions holds Ready, which is True while the Stage is in force, and Stalled when it was refused.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// The types and reasons of a Stage's conditions.
const (
	ConditionReady     = "Ready"
	ConditionStalled   = "Stalled"
	ReasonLoaded       = "Loaded"
	ReasonAwaitingKind = "AwaitingKind"
	ReasonInvalid      = "Invalid"
)

// ResourceRef names a kind.
type ResourceRef struct {
	// APIGroup is, despite its name, an apiVersion such as v1 or apps/v1.
	// +kubebuilder:default=v1
	APIGroup string `json:"apiGroup,omitempty"`
	// Kind is the kind's name, in any letter case.
	Kind string `json:"kind"`
}

// Selector matches an object when all of its parts do.
type Selector struct {
	// MatchLabels are labels that the object must have.
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
	// MatchAnnotations are annotations that the object must have.
	MatchAnnotations map[string]string `json:"matchAnnotations,omitempty"`
	// MatchExpressions are tests that the object must pass.
	MatchExpressions []MatchExpression `json:"matchExpressions,omitempty"`
}

// MatchExpression is one test. JQ takes precedence over the inline form, and both over CEL.
type MatchExpression struct {
	Requirement `json:",inline"`

	// JQ is the same as the inline key, operator and values.
	JQ *Requirement `json:"jq,omitempty"`
	// CEL is a boolean expression over self.
	CEL *Expression `json:"cel,omitempty"`
}

// Requirement tests the outputs of a jq expression, leaving out nulls.
type Requirement struct {
	// Key is a jq expression over the object.
	Key string `json:"key,omitempty"`
	// Operator says how the outputs are tested.
	Operator Operator `json:"operator,omitempty"`
	// Values are required by In and NotIn, and forbidden otherwise.
	Values []string `json:"values,omitempty"`
}

// Operator is the test of a Requirement.
// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
type Operator string

// The operators.
const (
	OperatorIn           Operator = "In"
	OperatorNotIn        Operator = "NotIn"
	OperatorExists       Operator = "Exists"
	OperatorDoesNotExist Operator = "DoesNotExist"
)

// Expression is source text in the language that its field names.
type Expression struct {
	// Expression is evaluated against the object.
	Expression string `json:"expression"`
}

// Source reads a value from the object. CEL takes precedence over JQ, and both over ExpressionFrom.
type Source struct {
	// ExpressionFrom is a jq expression.
	ExpressionFrom string `json:"expressionFrom,omitempty"`
	// JQ is a jq expression.
	JQ *Expression `json:"jq,omitempty"`
	// CEL is a CEL expression.
	CEL *Expression `json:"cel,omitempty"`
}

// Delay is a range from which the wait is drawn. The jitter is its upper end, not an addition, and wins when it is
// the smaller of the two.
type Delay struct {
	// DurationMilliseconds is the lower end.
	DurationMilliseconds *int64 `json:"durationMilliseconds,omitempty"`
	// DurationFrom reads the lower end from the object, as a Go duration or an RFC 3339 time.
	DurationFrom *Source `json:"durationFrom,omitempty"`
	// JitterDurationMilliseconds is the upper end.
	JitterDurationMilliseconds *int64 `json:"jitterDurationMilliseconds,omitempty"`
	// JitterDurationFrom reads the upper end from the object, as a Go duration or an RFC 3339 time.
	JitterDurationFrom *Source `json:"jitterDurationFrom,omitempty"`
}
