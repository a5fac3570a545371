package serve

import (
	"context"
	"errors"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// alert acts on failures and on the timeout. Under `tilt ci` it returns the first; under `tilt up` it never gives up.
func (r *run) alert(ctx context.Context, changed cluster.Signal) error {
	deadline := r.declaration.Deadline()
	deadline.Patient = !r.tilt.Session.CI
	recheck := time.AfterFunc(time.Hour, changed.Notify)
	defer recheck.Stop()
	shown := r.isRed()
	warned := false
	for changed.Wait(ctx) {
		state := r.latest()
		next, reason := deadline.Check(state, time.Now())
		recheck.Reset(next)
		failed := state.Verdict() == readiness.Failed
		switch {
		case r.tilt.Session.CI && reason != nil:
			return reason
		case failed && !shown:
			shown = true
			r.showFailure(ctx, reason)
		case !failed && shown && state.Settled():
			shown = false
			r.showRecovery(ctx)
		case errors.Is(reason, row.ErrTimeout) && !warned:
			warned = true
			r.log("warning: " + r.declaration.Row + " is still " + reason.Error())
		case state.Verdict() == readiness.Ready:
			warned = false
		}
	}
	return nil
}

// mayTrigger tells whether a red row could be cleared again. It is false for a manual row, where a trigger
// would apply edits that the user is holding back, and for a Tilt with no web server, which takes no triggers.
// Only Tilt knows the mode, which trigger_mode() or a click may have set.
func (r *run) mayTrigger(ctx context.Context) bool {
	var shown api.UIResource
	return r.tilt.Session.Port != "0" && r.tilt.Get(ctx, api.UIResources, "", r.declaration.Row, &shown) == nil && !shown.Manual()
}

func (r *run) isRed() bool { return r.connection().Follower }

func (r *run) showFailure(ctx context.Context, reason error) {
	cause := r.declaration.Row + " " + reason.Error()
	if r.isRed() || !r.mayTrigger(ctx) {
		r.log("warning: " + cause)
		return
	}
	if err := r.turnRed(ctx, cause); err != nil && ctx.Err() == nil {
		r.log("warning: " + cause + "\nThe row stays pending, since it could not be turned red: " + err.Error())
	}
}

// showRecovery has Tilt start a new client, with which the row carries on.
func (r *run) showRecovery(ctx context.Context) {
	if !r.isRed() {
		return
	}
	if !r.mayTrigger(ctx) {
		r.log("The failure has passed; refresh the row to clear its error.")
		return
	}
	r.log("The failure has passed.")
	r.recovering.Store(true)
	if err := r.tilt.Trigger(ctx, r.declaration.Row); err != nil && ctx.Err() == nil {
		r.recovering.Store(false)
		r.log("warning: refresh the row to clear its error: " + err.Error())
	}
}
