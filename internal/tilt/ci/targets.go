package ci

import (
	"context"
	"slices"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// lastEventWait bounds the wait for what Tilt sent just before it exited. A Tilt that was killed sent nothing.
const lastEventWait = time.Second

// sessionStatus is what `tilt ci` itself decides by. The rows in its snapshot can be seconds older.
type sessionStatus struct {
	Done    bool
	Targets []target
}

// target is one job or server of a row.
type target struct {
	Type      string
	Resources []string
	State     struct {
		Active *struct {
			Ready         bool
			LastReadyTime time.Time
		}
		Terminated *struct {
			FinishTime time.Time
			Error      string
		}
	}
}

func (t target) failed() bool { return t.State.Terminated != nil && t.State.Terminated.Error != "" }

// ready reports whether a job has succeeded or a server is ready, and since when.
func (t target) ready() (bool, time.Time) {
	switch state := t.State; {
	case state.Terminated != nil:
		return !t.failed(), state.Terminated.FinishTime
	case state.Active != nil:
		return state.Active.Ready && t.Type != "job", state.Active.LastReadyTime
	}
	return false, time.Time{}
}

func targetsOf(row string, all []target) []target {
	return slices.DeleteFunc(slices.Clone(all), func(t target) bool { return !slices.Contains(t.Resources, row) })
}

// followTargets watches the Tilt of session. Once that has exited, last returns its targets as they were when it decided, or none if it was never reached.
func followTargets(ctx context.Context, session tilt.Session) (last func() []target) {
	ctx, stop := context.WithCancel(ctx)
	var status sessionStatus
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		a := awaitAPI(ctx, session)
		if a == nil {
			return
		}
		changed := cluster.NewSignal()
		cache := api.Watch[struct{ Status sessionStatus }](ctx, a, cluster.Query{Resource: api.Sessions, Fields: cluster.Named("Tiltfile")}, changed.Notify)
		for !status.Done && changed.Wait(ctx) {
			// With an error, these are the last that were known.
			if items, _ := cache.Items(); len(items) == 1 {
				status = items[0].Status
			}
		}
	}()
	return func() []target {
		giveUp := time.AfterFunc(lastEventWait, stop)
		defer giveUp.Stop()
		defer stop()
		<-finished
		return status.Targets
	}
}

// awaitAPI returns nil if ctx ends first. Until this Tilt has started, its port's entry may be that of another.
func awaitAPI(ctx context.Context, session tilt.Session) *api.Client {
	for failures := 0; ; failures++ {
		var running api.Session
		a, err := api.Connect(ctx, session)
		if err == nil && a.Get(ctx, api.Sessions, "", "Tiltfile", &running) == nil && running.Status.PID == session.PID {
			return a
		}
		if !cluster.Pause(ctx, cluster.Backoff(failures, 20*time.Millisecond, 100*time.Millisecond)) {
			return nil
		}
	}
}
