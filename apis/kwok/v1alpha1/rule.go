package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RuleStatus says whether the controller has loaded a rule for logs, forwards, usage or metrics.
type RuleStatus struct {
	// ObservedGeneration is the generation that the conditions describe.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions holds Ready, which is True while the rule is in force, and Stalled when it was refused.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ReasonHostAccessDenied is for an object that names a file or an address which no flag allows.
const ReasonHostAccessDenied = "HostAccessDenied"
