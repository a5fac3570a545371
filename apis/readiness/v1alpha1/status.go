package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionReady is True once a generation has been evaluated on every matching node without error. Nodes may still be tainted.
const ConditionReady = "Ready"

// RuleStatus is a report. No decision is taken from it. Its lists are sorted by node, and hold at most 5,000.
type RuleStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// AppliedNodes match and were evaluated without error, tainted or not.
	AppliedNodes    []string         `json:"appliedNodes,omitempty"`
	NodeEvaluations []NodeEvaluation `json:"nodeEvaluations,omitempty"`
	FailedNodes     []NodeFailure    `json:"failedNodes,omitempty"`
	DryRunResults   *DryRunResults   `json:"dryRunResults,omitempty"`
}

// The values of taintStatus.
const (
	Present = "Present"
	Absent  = "Absent"
)

// NodeEvaluation is how one node stands.
type NodeEvaluation struct {
	NodeName    string `json:"nodeName"`
	TaintStatus string `json:"taintStatus"`
	// LastEvaluationTime is when the rest last changed.
	LastEvaluationTime metav1.Time       `json:"lastEvaluationTime"`
	ConditionResults   []ConditionResult `json:"conditionResults"`
}

// ConditionResult is a requirement, and what the node has. A missing condition shows as Unknown.
type ConditionResult struct {
	Requirement   `json:",inline"`
	CurrentStatus corev1.ConditionStatus `json:"currentStatus"`
}

// NodeFailure is a node that could not be changed.
type NodeFailure struct {
	NodeName string `json:"nodeName"`
	Reason   string `json:"reason"`
	// +kubebuilder:validation:MaxLength=10240
	Message            string      `json:"message"`
	LastEvaluationTime metav1.Time `json:"lastEvaluationTime"`
}

// DryRunResults is what enforcing the rule would do.
type DryRunResults struct {
	// AffectedNodes counts all that match.
	AffectedNodes  int32 `json:"affectedNodes"`
	TaintsToAdd    int32 `json:"taintsToAdd"`
	TaintsToRemove int32 `json:"taintsToRemove"`
	// RiskyOperations counts the nodes that lack a listed condition.
	RiskyOperations int32  `json:"riskyOperations"`
	Summary         string `json:"summary"`
}
