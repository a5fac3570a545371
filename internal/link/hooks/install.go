package hooks

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
)

// Install is one application of a chart: an install, an upgrade, a refresh, or a run that repeats nothing.
type Install struct {
	hooks   []Hook
	ref     manifest.Ref
	refresh bool
	// record holds the progress, once Pre has begun.
	record record
}

// NewInstall makes no request. namespace is for objects that name none.
func NewInstall(chart Chart, namespace string, refresh bool) *Install {
	in := &Install{hooks: chart.Hooks, ref: manifest.Qualify([]manifest.Ref{chart.recordRef()}, namespace)[0], refresh: refresh}
	in.record = record{
		Digest: chart.digest(), Namespace: namespace, Workloads: manifest.Qualify(chart.workloads(), namespace), DeleteHooks: at(chart.Hooks, deleteEvents),
	}
	in.record.Resources = manifest.Qualify(chart.resources(), namespace)
	return in
}

// Pre decides which hooks are due, and runs those that come before the plain objects.
func (in *Install) Pre(ctx context.Context, r *Runner) error {
	err := r.retry(ctx, Status{Subject: recordSubject}, manifest.Origin{}, func() error { return in.decide(ctx, r) })
	if err != nil {
		return err
	}
	// The record comes first: once a workload exists, nothing else tells that this was an install.
	if err := r.save(ctx, &in.record, in.ref); err != nil {
		return err
	}
	return in.run(ctx, r, preEvents)
}

// Post runs the hooks that come after the plain objects.
func (in *Install) Post(ctx context.Context, r *Runner) error { return in.run(ctx, r, postEvents) }

func (in *Install) run(ctx context.Context, r *Runner, phase []Event) error {
	due := in.record.due(phase)
	if len(due) == 0 {
		return nil
	}
	return r.run(ctx, in.batch(due), func() error {
		in.record.Due = slices.DeleteFunc(slices.Clone(in.record.Due), func(event Event) bool { return slices.Contains(due, event) })
		return r.save(ctx, &in.record, in.ref)
	})
}

func (in *Install) batch(events []Event) batch {
	return batch{hooks: at(in.hooks, events), events: events, run: in.record.Run, refresh: in.record.Refresh, namespace: in.record.Namespace}
}

// Preview names the hooks that would run before the plain objects, and after them.
func (in *Install) Preview(ctx context.Context, r *Runner) (pre, post []string, err error) {
	if err := in.decide(ctx, r); err != nil {
		return nil, nil, err
	}
	return r.names(ctx, in.batch(in.record.due(preEvents))), r.names(ctx, in.batch(in.record.due(postEvents))), nil
}

func (in *Install) decide(ctx context.Context, r *Runner) error {
	stored, _, err := readRecord(ctx, r.Client, in.ref)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if err == nil && stored == nil {
		stored, err = in.earlierRecord(ctx, r)
		if err != nil {
			return err
		}
	}
	s := situation{stored: stored, digest: in.record.Digest, refresh: in.refresh}
	s.installed = stored != nil
	workloads := in.record.Workloads
	if stored != nil && len(workloads) > 0 {
		workloads = slices.Concat(workloads, stored.Workloads) // a workload that is renamed is upgraded
	}
	if len(workloads) > 0 {
		s.installed, err = r.anyExists(ctx, workloads)
		if err != nil {
			return err
		}
	}
	next := s.next()
	in.record.Run = cmp.Or(next.Run, rand.String(10))
	in.record.Refresh = next.Refresh
	in.record.Events = next.Events
	in.record.Due = next.Due
	return nil
}

// earlierRecord finds the row's record under the name that it had before the chart's first workload changed. That is pruned later.
func (in *Install) earlierRecord(ctx context.Context, r *Runner) (*record, error) {
	owner := r.Marks[inventory.OwnerAnnotation]
	if owner == "" {
		return nil, nil
	}
	earlier := in.ref
	query := cluster.Query{Resource: cluster.Secrets, Namespace: in.ref.Namespace, Labels: recordLabel, MetadataOnly: true}
	_, err := r.Client.List(ctx, query, func(item cluster.Item) {
		var secret metav1.PartialObjectMetadata
		if item.Into(&secret) == nil && secret.Annotations[inventory.OwnerAnnotation] == owner {
			earlier.Name = item.Name
		}
	})
	if apierrors.IsForbidden(err) || err == nil && earlier == in.ref {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	stored, _, err := readRecord(ctx, r.Client, earlier)
	return stored, err
}

func (r *Runner) anyExists(ctx context.Context, refs []manifest.Ref) (bool, error) {
	for _, ref := range refs {
		var live cluster.Item
		kind, err := r.Catalog.Resolve(ctx, kinds.Of(ref.GroupKind().WithVersion("")))
		if err == nil {
			err = r.Client.Get(ctx, kind.Resource, ref.Namespace, ref.Name, &live)
		}
		switch {
		case err == nil && live.DeletedAt == nil:
			return true, nil
		case err != nil && !kinds.Absent(err) && !apierrors.IsNotFound(err):
			return false, err
		}
	}
	return false, nil
}
