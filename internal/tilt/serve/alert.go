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
func (h *helper) alert(ctx context.Context, changed cluster.Signal) error {
	deadline := row.Deadline{Timeout: h.TimeoutOrDefault()}
	recheck := time.AfterFunc(time.Hour, changed.Notify)
	defer recheck.Stop()
	var shown, red, warned bool
	for changed.Wait(ctx) {
		state := h.latest()
		next, reason := deadline.Check(state, time.Now())
		recheck.Reset(next)
		failed := state.Verdict() == readiness.Failed
		switch {
		case h.tilt.Session.CI && reason != nil:
			return reason
		case failed && !shown:
			shown = true
			red = h.showFailure(ctx, reason)
		case !failed && shown && state.Settled():
			shown = false
			if red {
				h.showRecovery(ctx, state)
			}
		case errors.Is(reason, row.ErrTimeout) && !warned:
			warned = true
			h.log("warning: " + h.Row + " is still " + reason.Error())
		case state.Verdict() == readiness.Ready:
			warned = false
		}
	}
	return nil
}

// mayTrigger is false for a manual row, where a trigger would apply edits that the user is
// holding back, and for a Tilt with no web server, which takes no triggers.
// Only Tilt knows the mode, which trigger_mode() or a click may have set.
func (h *helper) mayTrigger(ctx context.Context) bool {
	var shown api.UIResource
	return h.tilt.Session.Port != "0" && h.tilt.Get(ctx, api.UIResources, "", h.Row, &shown) == nil && !shown.Manual()
}

// showFailure reports whether the row is now red.
func (h *helper) showFailure(ctx context.Context, reason error) bool {
	cause := h.Row + " " + reason.Error()
	if !h.mayTrigger(ctx) {
		h.log("warning: " + cause)
		return false
	}
	err := turnRed(ctx, h.tilt, h.Row, note{Hash: h.Hash, Cause: cause})
	if err != nil && ctx.Err() == nil {
		h.log("warning: " + cause + "\nThe row stays pending, since it could not be turned red: " + err.Error())
	}
	return err == nil
}

func (h *helper) showRecovery(ctx context.Context, state row.State) {
	if !h.mayTrigger(ctx) {
		h.log("The failure has passed; refresh the row to clear its error.")
		return
	}
	h.log("The failure has passed.")
	if err := clearRed(ctx, h.tilt, h.Row, note{Hash: h.Hash, Resume: state.Progress}); err != nil && ctx.Err() == nil {
		h.log("warning: refresh the row to clear its error: " + err.Error())
	}
}
