package row

import (
	"context"
	"sync"

	"github.com/crdlink/crdlink/internal/link/readiness"
)

// requireContact returns a report that is never green while the cluster is out of reach. Watches
// cannot see to that alone: a row may have none, and its loop may be held up in a request.
// report is called by one goroutine at a time, and not once stop has returned.
func (r *Row) requireContact(ctx context.Context, report func(State)) (guarded func(State), stop func()) {
	var mu sync.Mutex
	var outage error
	var green *State
	reportLocked := func(state State) {
		green = nil
		switch {
		case state.Verdict() != readiness.Ready:
		case outage != nil:
			state = state.With(Item{Subject: "cluster"}.unreadable(outage))
		default:
			green = &state
		}
		report(state)
	}

	ctx, cancel := context.WithCancel(ctx)
	var monitor sync.WaitGroup
	monitor.Go(func() {
		r.client.Monitor(ctx, func(err error) {
			mu.Lock()
			defer mu.Unlock()
			if err == nil && outage != nil {
				r.changed.Notify() // only a new pass may turn the row green again
			}
			outage = err
			if outage != nil && green != nil && ctx.Err() == nil {
				reportLocked(*green)
			}
		})
	})
	guarded = func(state State) {
		mu.Lock()
		defer mu.Unlock()
		reportLocked(state)
	}
	return guarded, func() { cancel(); monitor.Wait() }
}
