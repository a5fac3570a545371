package serve

import (
	"context"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/tilt/display"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

// showPods keeps Tilt's log streams and port-forwards on the row's pods.
func (h *helper) showPods(ctx context.Context, changed cluster.Signal) {
	shown := display.NewPods(h.tilt, h.Row, h.Row)
	forwarder := display.NewForwarder(shown, h.Forwards, h.log)
	_ = shown.Connect(ctx) // a head start; an error will recur where it matters
	lastError := ""
	for changed.Wait(ctx) {
		state := h.latest()
		if len(state.Pods) == 0 && !state.Settled() {
			continue // keep what an earlier helper showed
		}
		err := shown.ShowLogs(ctx, state.Pods)
		if err == nil {
			err = forwarder.Update(ctx, state)
		}
		if err == nil && len(h.Images) > 0 {
			err = shown.ShowToLiveUpdate(ctx, h.cluster, load.ImagesRow(h.Row), state.Pods)
		}
		if err == nil || ctx.Err() != nil {
			lastError = ""
			continue
		}
		if err.Error() != lastError {
			lastError = err.Error()
			h.log("warning: cannot show the pods in Tilt: " + lastError)
		}
		time.AfterFunc(time.Second, changed.Notify)
	}
}
