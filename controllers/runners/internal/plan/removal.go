// Package plan holds the runner controllers' decisions, as functions of what was observed.
package plan

import "github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"

// Answer is what came of trying to unregister a runner.
type Answer int

// The answers.
const (
	// Awaited means that there is no ID yet, and that the runner may be registering.
	Awaited Answer = iota
	// Removed means that GitHub deleted the registration, or no longer has it in a scope that it still lists.
	Removed
	// Unlisted means that there is no ID, and a fresh query shows no runner of that name.
	Unlisted
	Busy
	// Denied means that the credentials are missing or refused, or do not see the scope.
	Denied
	// Unavailable is a rate limit, a server error or a network failure.
	Unavailable
)

// Steps are what may be done towards removing a runner.
type Steps struct {
	DeletePod bool
	// Force ends the pod's grace period, since no node will confirm its deletion.
	Force bool
	// ReleasePod lets a pod go that an older installation put a finalizer on.
	ReleasePod bool
	// Forget ends the care for the registration, once the pod has gone.
	Forget bool
}

// MayRun reports whether a pod's runner runs, or could at any moment.
func MayRun(pod runnerpod.Progress) bool {
	return pod.Stage == runnerpod.Starting || pod.Stage == runnerpod.Running
}

// NeverStarted reports whether a pod can be deleted before GitHub is asked.
func NeverStarted(pod runnerpod.Progress) bool {
	return (pod.Stage == runnerpod.Unscheduled || pod.Stage == runnerpod.Blocked) && !pod.Terminating
}

// Removal decides on a runner that is to go. Only GitHub's word lets a live pod be deleted: a listing's busy flag
// may be stale, and no finalizer would keep the containers from being signalled.
func Removal(pod runnerpod.Progress, answer Answer) Steps {
	gone := answer == Removed || answer == Unlisted
	if MayRun(pod) {
		// An unlisted runner could still register while it stops, so its name is looked up again afterwards.
		return Steps{DeletePod: gone, Force: answer == Removed && pod.NodeLost, ReleasePod: answer == Removed, Forget: answer == Removed}
	}
	return Steps{DeletePod: true, ReleasePod: answer != Unavailable, Forget: gone || answer == Denied}
}

// WaitingForJob is the message of a runner that GitHub has refused to remove.
const WaitingForJob = "waiting for its job to end"
