package host

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/crdlink/crdlink/internal/link/host/process"
)

const (
	// stopTimeout is how long a process gets after SIGTERM. It is shorter than a pod's, since somebody is waiting for an edit.
	stopTimeout = 5 * time.Second
	// steadyAfter is how long a process has to run before it is ready, if it has just crashed or there is nothing to probe.
	steadyAfter = 2 * time.Second
)

// instance is one start of a process.
type instance struct {
	process   *process.Process
	startedAt time.Time
	tail      process.Tail
	refusals  *refusals
	panics    panics
	// unready says why the process is not ready, and is empty while it is.
	unready *atomic.Pointer[string]
	// ports holds those that are being probed.
	ports       []port
	stopProbing context.CancelFunc
}

func (r *runner) startInstance(ctx context.Context) (*instance, error) {
	options := r.group.options
	i := &instance{startedAt: time.Now(), refusals: &refusals{identity: r.next.identity}, stopProbing: func() {}}
	options.Log("Starting " + r.Name + ": " + strings.Join(append([]string{r.Command.String()}, r.next.shownArgs...), " "))
	var err error
	i.process, err = process.Start(process.Command{
		Args: r.Command.followedBy(r.next.args), Env: r.next.env, Dir: r.group.spec.Dir, Folder: options.Folder,
		Output: func(line string) {
			options.Output(line)
			i.tail.Add(line)
			if i.refusals.note(line) || i.panics.note(line) {
				r.changed.Notify()
			}
		},
	})
	if err != nil {
		return nil, err
	}
	r.probe(ctx, i)
	go func() {
		<-i.process.Exited()
		r.changed.Notify()
	}()
	return i, nil
}

// probe starts over, as when a webhook has come that leads to another of the process's ports.
func (r *runner) probe(ctx context.Context, i *instance) {
	i.stopProbing()
	ctx, i.stopProbing = context.WithCancel(ctx)
	probes := r.next.probes
	if r.crash.message != "" || probes.none() {
		probes.delay = steadyAfter
	}
	unready := &atomic.Pointer[string]{}
	unready.Store(&starting.Message)
	i.unready = unready
	i.ports = probes.ports
	go probes.run(ctx, func(problem string) {
		unready.Store(&problem)
		r.changed.Notify()
	})
}

func (i *instance) hasExited() bool {
	select {
	case <-i.process.Exited():
		return true
	default:
		return false
	}
}

func (i *instance) stop() error {
	i.stopProbing()
	return i.process.Stop(stopTimeout)
}
