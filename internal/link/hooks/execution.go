package hooks

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/keep"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// execution is one hook at one event.
type execution struct {
	*Runner
	hook  Hook
	batch batch
	// id is the value of runAnnotation.
	id      string
	target  apply.Target
	status  Status
	changed cluster.Signal
	// watched also holds the last state of an object that is gone, since a Job may delete itself as it ends.
	watched *cluster.Cache[cluster.Item]
	created cluster.Item
}

// resolve waits for the hook's kind.
func (x *execution) resolve(ctx context.Context) error {
	x.Catalog.Fork(ctx, x.changed.Notify)
	for {
		var err error
		x.target, err = x.Runner.target(ctx, x.hook, x.batch.namespace)
		x.status.Subject = subject(x.hook.event(x.batch.events), x.target.Ref)
		switch {
		case err == nil, kinds.Absent(err) && x.batch.leaving:
			return err
		case errors.As(err, new(*kinds.UnservedError)):
			x.Report(x.status.with(readiness.Failed, x.hook.Origin.String()+": "+err.Error()))
		default:
			x.Report(x.status.with(readiness.Waiting, "its kind is not served yet: "+err.Error()))
		}
		// Discovery, which is all that some users may ask, cannot be watched.
		time.AfterFunc(time.Second, x.changed.Notify)
		if !x.changed.Wait(ctx) {
			return ctx.Err()
		}
	}
}

func (x *execution) create(ctx context.Context) error {
	query := cluster.Query{Resource: x.target.Resource, Namespace: x.target.Ref.Namespace, Fields: cluster.Named(x.target.Ref.Name)}
	x.watched = cluster.Watch(ctx, x.Client, query, func(item cluster.Item) (cluster.Item, bool) { return item, true }, x.changed.Notify)
	return x.retry(ctx, x.status, x.hook.Origin, func() error {
		if err := x.watched.Reach(ctx, ""); err != nil {
			return err
		}
		var item cluster.Item
		err := x.Client.Get(ctx, x.target.Resource, x.target.Ref.Namespace, x.target.Ref.Name, &item)
		if apierrors.IsNotFound(err) {
			return x.apply(ctx, false)
		}
		if err != nil {
			return err
		}
		live, err := item.Object(x.target.Resource)
		if err != nil {
			return err
		}
		return x.treat(ctx, item, live)
	})
}

// treatment is what becomes of an object that has a hook's name already.
type treatment int

const (
	update treatment = iota
	// updateAsPlain leaves out the hook's annotation, so that no policy ever deletes an object that was no hook.
	updateAsPlain
	leave
	recreate
	// leaveKept is for a Job or a Pod that would have to be deleted to run again, and refuse for one that is no hook.
	leaveKept
	refuse
)

func (x *execution) treatmentOf(live *unstructured.Unstructured) treatment {
	hook := x.hook
	ofThisRun := live.GetAnnotations()[runAnnotation] == x.id
	switch {
	case live.GetDeletionTimestamp() != nil:
		return recreate
	case !hook.runsToAnEnd():
	case ofThisRun && x.judge(live).Verdict != readiness.Failed:
		return leave
	case hook.mayDelete(live):
		return recreate
	case IsHook(live) || hook.Shared:
		return leaveKept
	default:
		return refuse
	}
	switch {
	case ofThisRun || x.batch.refresh:
		return leave
	case hook.mayDelete(live) && hook.hasPolicy(beforeCreation):
		return recreate
	case !IsHook(live) && hook.keepPolicy() == "":
		return updateAsPlain
	}
	return update
}

func (x *execution) treat(ctx context.Context, item cluster.Item, live *unstructured.Unstructured) error {
	switch x.treatmentOf(live) {
	case leaveKept:
		x.Log("warning: " + x.status.Subject + " does not run again, since it is annotated to be kept; delete it to have it run")
		fallthrough
	case leave:
		x.created = item
		return nil
	case refuse:
		return &apply.Failure{Message: "an object that is no hook has its name; delete that, or rename one of them"}
	case updateAsPlain:
		return x.apply(ctx, true)
	case recreate:
		if err := x.deleteAndWait(ctx, live); err != nil {
			return err
		}
	}
	return x.apply(ctx, false)
}

func (x *execution) deleteAndWait(ctx context.Context, live *unstructured.Unstructured) error {
	if err := x.watched.Reach(ctx, ""); err != nil {
		return err
	}
	if live.GetDeletionTimestamp() == nil {
		if err := x.delete(ctx, x.target, live); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	for {
		seen := x.watched.Get(x.target.Ref.Namespace, x.target.Ref.Name)
		if seen.Err != nil || !seen.Found || seen.Item.Gone || seen.Item.UID != live.GetUID() {
			return seen.Err
		}
		if len(seen.Item.Finalizers) > 0 && seen.Item.DeletedAt != nil {
			x.Report(x.status.with(readiness.Waiting, "the earlier one is being deleted; held by finalizer "+strings.Join(seen.Item.Finalizers, ", ")))
		}
		if !x.changed.Wait(ctx) {
			return ctx.Err()
		}
	}
}

func (x *execution) apply(ctx context.Context, asPlain bool) error {
	obj := x.hook.Object.DeepCopy()
	if asPlain {
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", keep.HookAnnotation)
	}
	annotations := map[string]string{runAnnotation: x.id}
	// Without the row's marks, somebody else's object outlasts a teardown too.
	if !asPlain || x.hook.Shared {
		maps.Copy(annotations, x.Marks)
	}
	options := apply.Options{Replace: !asPlain && ptr.Deref(x.hook.Overrides.Replace, false), DropUnknown: x.hook.Overrides.DropsUnknown()}
	if policy := x.hook.keepPolicy(); policy != "" {
		options.Irreplaceable = "it is annotated " + policy
	}
	request, err := apply.Prepare(obj, annotations, options)
	if err != nil {
		return &apply.Failure{Message: err.Error()}
	}
	result, failure := x.Apply(ctx, request, x.target)
	if failure != nil {
		return failure
	}
	x.created = result.Live
	return nil
}
