package plan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

// The reasons that the controllers tell apart. A Runner's state, a pod's reason and access.Reason give others.
const (
	ReasonAvailable   = "Available"
	ReasonStarting    = "Starting"
	ReasonRollingOut  = "RollingOut"
	ReasonInvalidSpec = "InvalidSpec"

	conditionStalled = "Stalled"
)

// Verdict is the content of a Ready condition.
type Verdict struct {
	Ready           bool
	Reason, Message string
}

// Invalid is the verdict on a spec that no retry can help.
func Invalid(err error) Verdict {
	return Verdict{Reason: ReasonInvalidSpec, Message: err.Error()}
}

// gravity puts a cause that needs the user before one that passes by itself.
func (v Verdict) gravity() int {
	switch v.Reason {
	case "":
		return 0
	case ReasonStarting, string(v1alpha1.RunnerRegistering), string(v1alpha1.RunnerFinished):
		return 1
	case ReasonInvalidSpec:
		return 3
	}
	return 2
}

// Record writes the verdict into a status. An invalid spec also gets a Stalled condition.
func (v Verdict) Record(status *v1alpha1.Observation, generation int64) {
	set := func(kind string, holds bool) {
		condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, ObservedGeneration: generation, Reason: v.Reason, Message: fmt.Sprintf("%.1000s", v.Message)}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	status.ObservedGeneration = generation
	set(v1alpha1.ConditionReady, v.Ready)
	if v.Reason == ReasonInvalidSpec {
		set(conditionStalled, true)
	} else {
		meta.RemoveStatusCondition(&status.Conditions, conditionStalled)
	}
}
