package cli

import (
	"context"
	"errors"
	"time"

	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
)

// Apply applies the files and, with wait, returns only once they are ready.
func (r *Request) Apply(ctx context.Context, wait bool) error {
	if len(r.Files) == 0 {
		return BadInput(errors.New("nothing to apply; give -f FILE"))
	}
	dir, err := project()
	if err != nil {
		return err
	}
	return r.run(ctx, row.Options{Name: r.Name, Project: dir, KubectlFlags: r.kubectlFlags()}, wait)
}

// Wait returns once the objects are ready.
func (r *Request) Wait(ctx context.Context) error {
	return r.run(ctx, row.Options{Observe: true}, true)
}

func (r *Request) run(ctx context.Context, options row.Options, untilReady bool) error {
	spec, err := r.load(ctx)
	if err != nil {
		return err
	}
	display := newProgress(r.Out)
	defer display.close()
	client, err := r.connect(display.log)
	if err != nil {
		return err
	}
	options.Log = display.log
	options.Context = r.contextName()
	running, err := row.New(client, spec, options)
	if err != nil {
		return BadInput(err)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if r.DryRun {
		return running.Preview(ctx)
	}
	states := follow(ctx, running)

	deadline := row.Deadline{Timeout: r.Timeout, GracePeriod: r.GracePeriod}
	for state := row.Starting(); ; {
		if state.Verdict() == readiness.Ready || state.Applied && !untilReady {
			return nil
		}
		judged := state
		if !untilReady {
			judged = state.Unapplied()
		}
		next, err := deadline.Check(judged, time.Now())
		if err != nil {
			return err
		}
		select {
		case state = <-states:
			display.show(state)
		case <-time.After(min(next, display.refresh())):
			display.show(state)
		case <-ctx.Done():
			return errInterrupted
		}
	}
}

// follow runs a row until ctx ends, and delivers its states.
func follow(ctx context.Context, running *row.Row) <-chan row.State {
	states := make(chan row.State)
	go running.Run(ctx, func(state row.State) {
		select {
		case states <- state:
		case <-ctx.Done():
		}
	})
	return states
}
