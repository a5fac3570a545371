package serve

import (
	"context"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/tilt/display"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

// showPods keeps Tilt's log streams and port-forwards on the row's pods.
func (r *run) showPods(ctx context.Context, changed cluster.Signal) {
	shown := r.display.Pods(r.declaration.Row, r.declaration.Row)
	forwarder := display.NewForwarder(ctx, shown, r.declaration.Forwards, r.declaration.ObjectForwards, r.log)
	forwarder.Services = display.NewServices(ctx, r.cluster, changed.Notify)
	_ = r.display.Connect(ctx) // a head start; an error will recur where it matters
	lastError := ""
	for changed.Wait(ctx) {
		state := r.latest()
		if len(state.Pods) == 0 && !state.Settled() {
			continue // keep what an earlier run showed
		}
		err := shown.ShowLogs(ctx, state.Pods)
		if err == nil {
			err = forwarder.Update(ctx, state)
		}
		if err == nil && len(r.declaration.Images) > 0 {
			err = shown.ShowToLiveUpdate(ctx, r.cluster, load.ImagesRow(r.declaration.Row), state.Pods)
		}
		if err == nil || ctx.Err() != nil {
			lastError = ""
			continue
		}
		if err.Error() != lastError {
			lastError = err.Error()
			r.log("warning: cannot show the pods in Tilt: " + lastError)
		}
		time.AfterFunc(time.Second, changed.Notify)
	}
}
