package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/host/container"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

const (
	firstBackoff, longestBackoff = time.Second, 30 * time.Second
	// backoffResetAfter is how long a process has to have run for its crash to count as a first one.
	backoffResetAfter = time.Minute
	// retryInterval is for what cannot be watched: a failed request, a port that is taken, a right that is missing.
	retryInterval = time.Second
	// releaseTimeout is how long an earlier process gets to let go of its ports.
	releaseTimeout = 2 * time.Second
	// startTimeout is how long a process that has yet to pass its probes is expected to.
	startTimeout = 30 * time.Second
)

// runner keeps one process running.
type runner struct {
	Process
	group   *Group
	changed cluster.Signal
	// stale is set when what the process is given has to be read from the cluster again.
	stale atomic.Bool

	// pod is nil for a program that has no container.
	pod    *pod
	claims claims
	// runsElsewhere is set while another Tilt has the container, and so the say on its pods.
	runsElsewhere bool

	// next is how the process would be started now, unless nextErr is set.
	next    launch
	nextErr error
	read    demand

	running *instance
	// version is that of the last start.
	version version
	crash   crash
	// blockedSince is when a port was first found taken.
	blockedSince time.Time
	// wakeAt is when the pass that is under way wants the next.
	wakeAt time.Time
}

// version changes whenever the process has to start again.
type version struct {
	starts   int
	template string
}

// crash holds what is left of the process's ends since it was last ready.
type crash struct {
	message   string
	count     int
	restartAt time.Time
}

func newRunner(g *Group, p Process) *runner {
	return &runner{Process: p, group: g, changed: cluster.NewSignal(), claims: claims{folder: g.options.Locks, owner: p.Name + " of " + g.options.Owner}}
}

func (r *runner) run(ctx context.Context) {
	if r.hasWorkload() {
		r.pod = newPod(ctx, r)
	}
	defer r.cleanUp(ctx)
	alarm := time.AfterFunc(time.Hour, r.changed.Notify)
	defer alarm.Stop()
	r.changed.Notify()
	for r.changed.Wait(ctx) {
		r.wakeAt = time.Time{}
		asked := r.group.latestDemand()
		if asked.starts == 0 {
			r.closeGate(ctx)
			continue
		}
		status := r.reconcile(ctx, asked)
		if ctx.Err() != nil {
			return
		}
		r.report(asked, status)
		if r.pod != nil && !r.runsElsewhere && r.pod.setGate(ctx, status.Verdict == readiness.Ready) != nil {
			r.wakeAfter(retryInterval)
		}
		if !r.wakeAt.IsZero() {
			alarm.Reset(time.Until(r.wakeAt))
		}
	}
}

// closeGate is for one that a killed Tilt has left open. If that fails, the first start sets it.
func (r *runner) closeGate(ctx context.Context) {
	if r.pod == nil || r.claimContainer() != nil {
		return
	}
	if w, err := r.pod.readWorkload(ctx); err == nil && r.pod.watchPods(ctx, w) == nil {
		_ = r.pod.setGate(ctx, false)
	}
}

func (r *runner) report(asked demand, status Status) {
	r.group.update(func() { r.group.reports[r] = report{status, asked} })
}

func (r *runner) cleanUp(ctx context.Context) {
	r.stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if r.pod != nil && !r.runsElsewhere {
		_ = r.pod.setGate(ctx, false) // the next process sets it anyway
	}
	r.claims.releaseAll()
}

// wakeAfter has the next pass come after delay at the latest.
func (r *runner) wakeAfter(delay time.Duration) {
	if at := time.Now().Add(delay); r.wakeAt.IsZero() || at.Before(r.wakeAt) {
		r.wakeAt = at
	}
}

func (r *runner) markStale() {
	r.stale.Store(true)
	r.changed.Notify()
}

func (r *runner) reconcile(ctx context.Context, asked demand) Status {
	r.noteCrash()
	if err := r.claimContainer(); err != nil {
		return r.blocked(err)
	}
	if r.stale.Swap(false) || r.read != asked {
		r.read = asked
		r.next, r.nextErr = r.prepare(ctx)
	}
	wanted := version{asked.starts, cmp.Or(r.next.template, r.version.template)}
	if errors.As(r.nextErr, new(unwantedError)) {
		r.stop()
	}
	if r.nextErr != nil {
		// As in a pod, a process that runs keeps the files that it has. A token that cannot be renewed is soon of no use.
		status := r.whyNotPrepared()
		if r.running == nil || r.version != wanted || r.next.identity == nil || status.Verdict == readiness.Failed {
			return status
		}
	}
	if r.version != wanted {
		r.report(asked, starting)
		r.stop()
		r.crash = crash{}
	}
	if r.running == nil {
		if status, started := r.start(ctx, wanted); !started {
			return status
		}
	}
	if r.nextErr == nil && !slices.Equal(r.running.ports, r.next.probes.ports) {
		r.probe(ctx, r.running)
	}
	return r.judge(ctx)
}

var starting = Status{Verdict: readiness.Waiting, Message: "starting", Starting: true}

// whyNotPrepared also sees to it that what no watch would mend is tried again.
func (r *runner) whyNotPrepared() Status {
	status := Status{Verdict: readiness.Waiting, Message: r.nextErr.Error()}
	if errors.Is(r.nextErr, errNoPod) || errors.As(r.nextErr, new(*container.MissingError)) || errors.As(r.nextErr, new(unwantedError)) {
		return status
	}
	r.stale.Store(true)
	r.wakeAfter(retryInterval)
	if !apply.Classify(r.nextErr).Retryable {
		status.Verdict = readiness.Failed
	}
	return status
}

func (r *runner) start(ctx context.Context, wanted version) (whyNot Status, started bool) {
	if delay := time.Until(r.crash.restartAt); delay > 0 {
		r.wakeAfter(delay)
		return Status{Verdict: readiness.Failing, Message: r.crash.message}, false
	}
	if err := r.claimPorts(ctx); err != nil {
		return r.blocked(err), false
	}
	r.blockedSince = time.Time{}
	var err error
	if r.pod != nil {
		err = r.pod.beforeStart(ctx, r.next)
	}
	if err == nil {
		r.running, err = r.startInstance(ctx)
	}
	if err != nil {
		r.wakeAfter(retryInterval)
		return Status{Verdict: readiness.Failed, Message: err.Error()}, false
	}
	r.version = wanted
	return Status{}, true
}

func (r *runner) blocked(cause error) Status {
	if r.blockedSince.IsZero() {
		r.blockedSince = time.Now()
	}
	if time.Since(r.blockedSince) < releaseTimeout {
		r.wakeAfter(releaseTimeout / 20)
		return starting
	}
	r.wakeAfter(retryInterval)
	return Status{Verdict: readiness.Failed, Message: cause.Error()}
}

func (r *runner) stop() {
	if r.running != nil {
		_ = r.running.stop() // it was asked to end
		r.running = nil
	}
}

func (r *runner) noteCrash() {
	ended := r.running
	if ended == nil || !ended.hasExited() {
		return
	}
	r.running = nil
	cause := cmp.Or(ended.stop(), errors.New("exit status 0"))
	if time.Since(ended.startedAt) > backoffResetAfter {
		r.crash.count = 0
	}
	delay := cluster.Backoff(r.crash.count, firstBackoff, longestBackoff)
	r.crash = crash{fmt.Sprintf("it has ended with %v, and is started again; %s", cause, &ended.tail), r.crash.count + 1, time.Now().Add(delay)}
	r.group.afterCrash()
}

// judge keeps a crash in sight until the process is ready again.
func (r *runner) judge(ctx context.Context) Status {
	problem := *r.running.unready.Load()
	if problem == "" {
		r.crash.message = ""
	}
	if refusal := r.running.refusals.standing(ctx); refusal != "" {
		r.wakeAfter(retryInterval)
		return Status{Verdict: readiness.Failing, Message: refusal + "; grant that in its Role or ClusterRole"}
	}
	switch {
	case r.running.panics.standing():
		r.wakeAfter(retryInterval)
		return Status{Verdict: readiness.Failing, Message: "it has logged " + strconv.Quote(panicText) + "; mend that, or trigger the row to start it again"}
	case problem == "":
		return Status{Verdict: readiness.Ready}
	case r.crash.message != "":
		return Status{Verdict: readiness.Failing, Message: r.crash.message}
	}
	left := startTimeout - time.Since(r.running.startedAt)
	if left > 0 {
		r.wakeAfter(left)
	}
	return Status{Verdict: readiness.Waiting, Message: problem, Starting: left > 0}
}
