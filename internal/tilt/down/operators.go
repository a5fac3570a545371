package down

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/host"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

// webhookTimeout bounds the wait for a process whose webhooks the teardown may need. It has room for a build.
const webhookTimeout = 5 * time.Minute

// operators runs the rows' processes, which Tilt does not under `tilt down`.
type operators struct {
	session     tilt.Session
	client      *cluster.Client
	rows        []load.Outline
	log, output func(string)

	running map[string]*host.Group
	changed cluster.Signal
	stops   []context.CancelFunc
	workers sync.WaitGroup
}

func (s *downState) operators(client *cluster.Client, log, output func(string)) *operators {
	o := &operators{session: s.Session, client: client, log: log, output: output, running: map[string]*host.Group{}, changed: cluster.NewSignal()}
	for _, declared := range s.Rows {
		if declared.Outline.Host != nil {
			o.rows = append(o.rows, declared.Outline)
		}
	}
	return o
}

// startWebhooks comes before the first read, which may need a conversion.
func (o *operators) startWebhooks(ctx context.Context) error {
	for _, row := range o.rows {
		if row.Host.ServesAPI() {
			if err := o.start(ctx, row); err != nil {
				return err
			}
		}
	}
	bounded, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	for o.anyStarting() {
		if !o.changed.Wait(bounded) {
			break
		}
	}
	return ctx.Err()
}

// anyStarting leaves out a process that cannot start, since the teardown may not need it.
func (o *operators) anyStarting() bool {
	for _, group := range o.running {
		if slices.ContainsFunc(group.Statuses(), func(status host.Status) bool { return status.Starting }) {
			return true
		}
	}
	return false
}

// Start implements teardown.Operators.
func (o *operators) Start(ctx context.Context) error {
	for _, row := range o.rows {
		if err := o.start(ctx, row); err != nil {
			return err
		}
	}
	return nil
}

func (o *operators) start(ctx context.Context, row load.Outline) error {
	if o.running[row.Row] != nil {
		return nil
	}
	options, err := o.session.HostOptions(o.client, row.Row)
	if err != nil {
		return err
	}
	options.BuildOnCrash = true
	options.Log = o.log
	options.Output = o.output
	options.Changed = o.changed.Notify
	group, err := host.NewGroup(*row.Host, options)
	if err != nil {
		return err
	}
	group.Applied()
	ctx, stop := context.WithCancel(ctx)
	o.running[row.Row] = group
	o.stops = append(o.stops, stop)
	o.workers.Go(func() { group.Run(ctx) })
	return nil
}

// Stop implements teardown.Operators.
func (o *operators) Stop() {
	for _, stop := range o.stops {
		stop()
	}
	o.workers.Wait()
	o.stops = nil
	clear(o.running)
}

// explain logs the processes that are not ready, which may be why a teardown has failed.
func (o *operators) explain() {
	for _, row := range o.rows {
		if o.running[row.Row] == nil {
			continue
		}
		for _, status := range o.running[row.Row].Statuses() {
			if status.Verdict != readiness.Ready {
				o.log("warning: " + row.Row + ": " + status.Subject + ": " + status.Message)
			}
		}
	}
}
