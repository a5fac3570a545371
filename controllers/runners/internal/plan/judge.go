package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
	"github.com/crdlink/crdlink/internal/runners/github"
)

// offlineTimeout is how long a runner gets to connect again.
const offlineTimeout = 10 * time.Minute

// ObservedRunner is what a live pod and a successful listing say about a runner.
type ObservedRunner struct {
	Pod   runnerpod.Progress
	Scope github.Scope
	// Listed is zero if the listing lacks the runner.
	Listed    github.Runner
	WasListed bool
	// TimedOut says that the time for registering has passed, and that any absence has been confirmed.
	TimedOut bool
	// OfflineFor is how long listings have shown the runner as offline.
	OfflineFor time.Duration
}

// Judge calls a runner ready if its pod is ready and GitHub has it online.
func Judge(seen ObservedRunner) (v1alpha1.RunnerState, Verdict) {
	if seen.Listed.ID == 0 {
		return judgeUnlisted(seen)
	}
	state := v1alpha1.RunnerOffline
	if seen.Listed.Busy {
		state = v1alpha1.RunnerBusy
	} else if seen.Listed.Online {
		state = v1alpha1.RunnerIdle
	}
	switch {
	// Finished has it replaced at once. Its removal still spares a job, should the node come back.
	case seen.Pod.NodeLost && !seen.Listed.Online:
		return v1alpha1.RunnerFinished, Verdict{Reason: "NodeUnreachable", Message: fmt.Sprintf("its node has stopped answering, and it is offline in %s", seen.Scope)}
	case state == v1alpha1.RunnerOffline && seen.OfflineFor >= offlineTimeout:
		return v1alpha1.RunnerFailed, Verdict{Reason: "StayedOffline", Message: fmt.Sprintf("offline in %s for too long: see the log of container runner", seen.Scope)}
	case !seen.Pod.Ready:
		return state, Verdict{Reason: cmp.Or(seen.Pod.Reason, ReasonStarting), Message: cmp.Or(seen.Pod.Message, "the pod is not ready")}
	case !seen.Listed.Online:
		return state, Verdict{Reason: string(v1alpha1.RunnerOffline), Message: fmt.Sprintf("offline in %s", seen.Scope)}
	}
	return state, Verdict{Ready: true, Reason: "Online", Message: fmt.Sprintf("online in %s", seen.Scope)}
}

func judgeUnlisted(seen ObservedRunner) (v1alpha1.RunnerState, Verdict) {
	state := v1alpha1.RunnerRegistering
	message := fmt.Sprintf("waiting for the runner to register with %s", seen.Scope)
	switch {
	case seen.WasListed && seen.TimedOut:
		state = v1alpha1.RunnerFinished
		message = fmt.Sprintf("no longer registered with %s", seen.Scope)
	case seen.WasListed:
		state = v1alpha1.RunnerOffline
		message = fmt.Sprintf("no longer listed in %s", seen.Scope)
	case seen.TimedOut:
		message = fmt.Sprintf("did not register with %s in time: %s", seen.Scope, cmp.Or(seen.Pod.Message, "see the log of container runner"))
		return v1alpha1.RunnerFailed, Verdict{Reason: "RegistrationTimedOut", Message: message}
	case seen.Pod.Reason != "":
		return state, Verdict{Reason: seen.Pod.Reason, Message: seen.Pod.Message}
	}
	return state, Verdict{Reason: string(state), Message: message}
}
