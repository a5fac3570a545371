package serve

import (
	"context"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// trimMemory gives back to the system what each burst of work took, since a row may then rest for hours.
// A garbage collection is the sign of a burst: reading past unrelated pods changes no state.
func trimMemory(ctx context.Context) {
	for cluster.Pause(ctx, 2*time.Second) {
		debug.FreeOSMemory()
		collected := cluster.NewSignal()
		runtime.AddCleanup(new(*byte), cluster.Signal.Notify, collected)
		collected.Wait(ctx)
	}
}
