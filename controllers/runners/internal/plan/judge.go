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

// Sighting is what a live pod and a successful listing say about a runner.
type Sighting struct {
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
func Judge(s Sighting) (v1alpha1.RunnerState, Verdict) {
	if s.Listed.ID == 0 {
		return judgeUnlisted(s)
	}
	state := v1alpha1.RunnerOffline
	if s.Listed.Busy {
		state = v1alpha1.RunnerBusy
	} else if s.Listed.Online {
		state = v1alpha1.RunnerIdle
	}
	switch {
	case state == v1alpha1.RunnerOffline && s.OfflineFor >= offlineTimeout:
		return v1alpha1.RunnerFailed, Verdict{Reason: "StayedOffline", Message: fmt.Sprintf("offline in %s for too long: see the log of container runner", s.Scope)}
	case !s.Pod.Ready:
		return state, Verdict{Reason: cmp.Or(s.Pod.Reason, ReasonStarting), Message: cmp.Or(s.Pod.Message, "the pod is not ready")}
	case !s.Listed.Online:
		return state, Verdict{Reason: string(v1alpha1.RunnerOffline), Message: fmt.Sprintf("offline in %s", s.Scope)}
	}
	return state, Verdict{Ready: true, Reason: "Online", Message: fmt.Sprintf("online in %s", s.Scope)}
}

func judgeUnlisted(s Sighting) (v1alpha1.RunnerState, Verdict) {
	state, message := v1alpha1.RunnerRegistering, fmt.Sprintf("waiting for the runner to register with %s", s.Scope)
	switch {
	case s.WasListed && s.TimedOut:
		state, message = v1alpha1.RunnerFinished, fmt.Sprintf("no longer registered with %s", s.Scope)
	case s.WasListed:
		state, message = v1alpha1.RunnerOffline, fmt.Sprintf("no longer listed in %s", s.Scope)
	case s.TimedOut:
		message = fmt.Sprintf("did not register with %s in time: %s", s.Scope, cmp.Or(s.Pod.Message, "see the log of container runner"))
		return v1alpha1.RunnerFailed, Verdict{Reason: "RegistrationTimedOut", Message: message}
	case s.Pod.Reason != "":
		return state, Verdict{Reason: s.Pod.Reason, Message: s.Pod.Message}
	}
	return state, Verdict{Reason: string(state), Message: message}
}
