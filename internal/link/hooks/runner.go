package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// runAnnotation holds the ID of the run that created a hook, and its event.
const runAnnotation = "crdlink.dev/hook-run"

const recordSubject = "hooks"

// Runner creates hooks one at a time, and waits for each Job or Pod.
type Runner struct {
	*apply.Applier
	Catalog *kinds.Catalog
	// Marks are the annotations that tie an object to its row.
	Marks map[string]string
	// Report is told what is awaited. A refusal is reported as failed, and yet tried again until the context ends.
	Report func(Status)
}

// Status is how far a runner is.
type Status struct {
	Subject string
	readiness.Result
	// Ref and UID are set for a Job or a Pod that is awaited.
	Ref manifest.Ref
	UID types.UID
}

func (s Status) with(verdict readiness.Verdict, message string) Status {
	s.Result = readiness.Result{Verdict: verdict, Message: message}
	return s
}

// Error makes the status of a hook that has failed an error.
func (s Status) Error() string { return s.Subject + ": " + s.Message }

// batch is the hooks of one phase.
type batch struct {
	hooks     []Hook
	events    []Event
	run       string
	refresh   bool
	namespace string
	// leaving is set in a teardown, where no missing kind is going to come.
	leaving bool
}

func (b batch) idOf(hook Hook) string { return b.run + "/" + string(hook.event(b.events)) }

// run calls done between the last hook and the deletions that follow success.
func (r *Runner) run(ctx context.Context, b batch, done func() error) error {
	withPolicy := func(hooks []Hook, policy string) []Hook {
		return slices.DeleteFunc(slices.Clone(hooks), func(h Hook) bool { return !h.hasPolicy(policy) })
	}
	for i, hook := range b.hooks {
		err := r.runOne(ctx, b, hook)
		if errors.As(err, new(Status)) {
			r.deleteAll(ctx, slices.Concat(withPolicy(b.hooks[:i], onSuccess), withPolicy(b.hooks[i:i+1], onFailure)), b.namespace, b.run)
		}
		if err != nil {
			return err
		}
	}
	if err := done(); err != nil {
		return err
	}
	// A hook that was not awaited may still need the others.
	if !slices.ContainsFunc(b.hooks, func(h Hook) bool { return h.runsToAnEnd() && !h.Overrides.Awaited() }) {
		r.deleteAll(ctx, withPolicy(b.hooks, onSuccess), b.namespace, b.run)
	}
	return nil
}

func (r *Runner) runOne(ctx context.Context, b batch, hook Hook) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	x := &execution{Runner: r, hook: hook, batch: b, id: b.idOf(hook), changed: cluster.NewSignal()}
	err := x.resolve(ctx)
	if kinds.Absent(err) {
		r.Log("skipping " + x.status.Subject + ": its kind is not served")
		return nil
	}
	if err != nil {
		return err
	}
	r.Report(x.status.with(readiness.Waiting, "starting"))
	if err := x.create(ctx); err != nil {
		return err
	}
	if !hook.runsToAnEnd() || !hook.Overrides.Awaited() {
		r.Log(x.status.Subject + ": applied")
		return nil
	}
	return x.await(ctx)
}

var previews = map[treatment]string{
	recreate:  ", after deleting the earlier one",
	leave:     ", which exists already",
	leaveKept: ", but the earlier one is kept, so it does not run again",
	refuse:    ", and fail: an object that is no hook has its name",
}

func (r *Runner) names(ctx context.Context, b batch) (names []string) {
	for _, hook := range b.hooks {
		target, err := r.target(ctx, hook, b.namespace) // without its kind, it has the name that it was written with
		name := subject(hook.event(b.events), target.Ref)
		var live unstructured.Unstructured
		if err == nil && r.Client.Get(ctx, target.Resource, target.Ref.Namespace, target.Ref.Name, &live) == nil {
			x := execution{hook: hook, batch: b, id: b.idOf(hook)}
			name += previews[x.treatmentOf(&live)]
		}
		names = append(names, name)
	}
	return names
}

func subject(event Event, ref manifest.Ref) string { return string(event) + " hook " + ref.String() }

func (r *Runner) target(ctx context.Context, hook Hook, namespace string) (apply.Target, error) {
	kind, err := r.Catalog.Resolve(ctx, kinds.Of(hook.Object.GroupVersionKind()))
	target := apply.Target{Resource: kind.Resource, Ref: hook.Ref()}
	target.Ref.Namespace = cmp.Or(target.Ref.Namespace, namespace)
	if err == nil && !kind.Namespaced {
		target.Ref.Namespace = ""
	}
	return target, err
}

// retry repeats a request as a row would, until it succeeds or ctx ends.
func (r *Runner) retry(ctx context.Context, status Status, origin manifest.Origin, request func() error) error {
	var attempts apply.Attempts
	for {
		err := request()
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		failure, change := apply.Classify(err), ""
		if attempts.MayBeUnsettled(failure) {
			change = apply.RecentChange(ctx, r.Client, failure, "")
		}
		attempts.Record(failure, change, time.Now())
		if attempts.Count > 1 {
			r.Report(status.with(attempts.Verdict(origin)))
		}
		cluster.Pause(ctx, time.Until(attempts.RetryAt))
	}
}

// save bears a refusal, since a user who may not write Secrets can still install the chart.
func (r *Runner) save(ctx context.Context, progress *record, ref manifest.Ref) error {
	return r.retry(ctx, Status{Subject: recordSubject}, manifest.Origin{}, func() error {
		err := progress.save(ctx, r.Client, ref, r.Marks)
		switch {
		case err == nil || apply.Classify(err).Retryable:
			return err
		case apierrors.IsForbidden(err):
			r.Once("warning: you may not write " + ref.String() + ", so each run counts as an upgrade, and no delete hook will run")
			return nil
		}
		// The server's words could quote a delete hook that is a Secret.
		return &apply.Failure{Message: fmt.Sprintf("the server refuses their record, %s (%s); its delete hooks must take less than 1 MiB, and a policy must allow the Secret", ref, apierrors.ReasonForError(err))}
	})
}
