package row

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/adoption"
	"github.com/crdlink/crdlink/internal/link/apply"
)

// applyObject applies an object. If that was there before the row, it records so, for teardown to spare what others have in it.
func (r *Row) applyObject(ctx context.Context, o *object) (cluster.Item, *apply.Failure) {
	if r.Name == "" {
		return o.request.Send(ctx, r.client, o.kind.Resource, o.ref)
	}
	var before metav1.PartialObjectMetadata
	err := r.client.Get(ctx, o.kind.Resource, o.ref.Namespace, o.ref.Name, &before)
	origin := adoption.OriginOf(&before.ObjectMeta)
	switch {
	case apierrors.IsNotFound(err), origin == adoption.Created:
		return o.request.Send(ctx, r.client, o.kind.Resource, o.ref)
	case err != nil && !apierrors.IsForbidden(err):
		return cluster.Item{}, apply.Classify(err)
	}
	request, err := o.request.Annotated(adoption.OriginAnnotation, origin)
	if err != nil {
		return cluster.Item{}, &apply.Failure{Message: err.Error()}
	}
	live, failure := request.Send(ctx, r.client, o.kind.Resource, o.ref)
	if failure == nil {
		r.recordDropped(ctx, o, &before.ObjectMeta, live)
	}
	return live, failure
}

// recordDropped only warns of a failure: without the record, teardown errs on the side of keeping.
func (r *Row) recordDropped(ctx context.Context, o *object, before *metav1.ObjectMeta, live cluster.Item) {
	var after metav1.PartialObjectMetadata
	err := live.Into(&after)
	if dropped, changed := adoption.Dropped(before, &after.ObjectMeta); err == nil && changed {
		err = r.client.Annotate(ctx, o.kind.Resource, o.ref.Namespace, o.ref.Name, live.UID, map[string]*string{adoption.DroppedAnnotation: &dropped})
	}
	if err != nil && ctx.Err() == nil {
		r.Log("warning: cannot record which fields left " + o.ref.String() + ", so teardown may keep it: " + err.Error())
	}
}
