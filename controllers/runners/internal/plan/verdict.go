package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
)

// The reasons that the controllers tell apart. A Runner's state, a pod's reason and access.Reason give others.
const (
	ReasonAvailable   = "Available"
	ReasonStarting    = "Starting"
	ReasonRollingOut  = "RollingOut"
	ReasonInvalidSpec = "InvalidSpec"
	ReasonScaling     = "Scaling"
	ReasonMeasuring   = "Measuring"

	conditionStalled = "Stalled"
	maxMessage       = 1000
)

// inProgress are the reasons that pass by themselves.
var inProgress = []string{
	ReasonStarting, ReasonRollingOut, ReasonScaling, ReasonMeasuring, string(v1alpha1.RunnerRegistering), string(v1alpha1.RunnerFinished),
}

// Verdict is the content of a Ready condition.
type Verdict struct {
	Ready           bool
	Reason, Message string
}

// Invalid is the verdict on a spec that no retry can help.
func Invalid(err error) Verdict {
	return Verdict{Reason: ReasonInvalidSpec, Message: err.Error()}
}

// severity puts a cause that needs the user before one that passes by itself.
func (v Verdict) severity() int {
	switch {
	case v.Reason == "":
		return 0
	case !v.troubled():
		return 1
	case v.Reason == ReasonInvalidSpec:
		return 3
	}
	return 2
}

func (v Verdict) troubled() bool {
	return !v.Ready && v.Reason != "" && !slices.Contains(inProgress, v.Reason)
}

// HoldsUpRemoval reports whether a runner that is being removed waits for something other than its job or its pod.
func (v Verdict) HoldsUpRemoval() bool {
	return v.troubled() && v.Reason != string(v1alpha1.RunnerDraining)
}

// WithWarnings adds to the message what is valid, but will not do what it seems to.
func (v Verdict) WithWarnings(warnings []string) Verdict {
	v.Message = strings.Join(append([]string{v.Message}, warnings...), "; warning: ")
	return v
}

// Recorded is the verdict in a status, of whichever generation.
func Recorded(status v1alpha1.Observation) Verdict {
	ready := cmp.Or(meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady), &metav1.Condition{})
	return Verdict{Ready: ready.Status == metav1.ConditionTrue, Reason: ready.Reason, Message: ready.Message}
}

// ChangeToLog is a line for the log if trouble has begun, changed its reason or ended, and is otherwise empty.
func ChangeToLog(before, after v1alpha1.Observation) string {
	switch was, is := Recorded(before), Recorded(after); {
	case is.Reason == was.Reason:
	case is.troubled():
		return fmt.Sprintf("Not ready (%s): %s", is.Reason, is.Message)
	case was.troubled():
		return fmt.Sprintf("No longer %s: %s", was.Reason, is.Message)
	}
	return ""
}

// Record writes the verdict into a status. An invalid spec also gets a Stalled condition.
func (v Verdict) Record(status *v1alpha1.Observation, generation int64) {
	set := func(kind string, holds bool) {
		condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, ObservedGeneration: generation, Reason: v.Reason, Message: reconciling.Clip(v.Message, maxMessage)}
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
