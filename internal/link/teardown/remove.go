package teardown

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/adoption"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// maxConflicts bounds the attempts on an object whose operator writes without pause.
const maxConflicts = 10

// removeAndWait waits only for what hangs on an operator. Kubernetes finishes the rest by itself,
// and some of it, such as a claim in use, only after Tilt has deleted its own resources.
func (p *pass) removeAndWait(ctx context.Context, objects []plan.Object) error {
	before := len(p.deleted)
	err := each(ctx, objects, func(ctx context.Context, object *plan.Object) error {
		err := p.remove(ctx, *object)
		if isAbsent(err) {
			p.markDeleted(*object)
		} else if err != nil {
			return fmt.Errorf("deleting %s: %w", object.Ref, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.await(ctx, slices.DeleteFunc(slices.Clone(p.deleted[before:]), func(object plan.Object) bool {
		kind := object.Ref.GroupKind()
		return manifest.BuiltIn(kind.Group) && kind != manifest.CRDKind && !plan.NeedsOperator(object.Meta.Finalizers)
	}))
}

// remove deletes exactly the version that was judged, so that a takeover in between is not missed.
func (p *pass) remove(ctx context.Context, object plan.Object) error {
	kind, err := p.resolve(ctx, object.Ref.GroupKind())
	if err != nil {
		return err
	}
	for attempt := 0; ; attempt++ {
		if p.keeps(object) {
			p.update(object)
			return nil
		}
		only := &metav1.Preconditions{UID: &object.Meta.UID}
		if attempt < maxConflicts/2 {
			only.ResourceVersion = &object.Meta.ResourceVersion
		}
		err := retry(ctx, func() error { return p.Client.Delete(ctx, kind.Resource, object.Ref.Namespace, object.Ref.Name, only) })
		if err == nil {
			p.logf("deleting %s", object.Ref)
			p.markDeleted(object)
			return nil
		}
		if !apierrors.IsConflict(err) || attempt == maxConflicts {
			return err
		}
		if err := p.read(ctx, &object); err != nil {
			return err
		}
	}
}

// removeRevivedRoles deletes the aggregated ClusterRoles that came back, because their controller was writing them as they went.
func (p *pass) removeRevivedRoles(ctx context.Context) error {
	var aggregated []manifest.Ref
	for _, object := range p.deleted {
		if len(object.Aggregates) > 0 {
			aggregated = append(aggregated, object.Ref)
		}
	}
	revived, err := p.findRefs(ctx, aggregated)
	if err != nil {
		return err
	}
	byAnother := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != "clusterrole-aggregation-controller"
	}
	return p.removeAndWait(ctx, slices.DeleteFunc(revived, func(role plan.Object) bool {
		return len(role.Meta.ManagedFields) == 0 || slices.ContainsFunc(role.Meta.ManagedFields, byAnother)
	}))
}

// letGo hands a kept object to the row that still wants it, or takes our marks off one that is released.
func (p *pass) letGo(ctx context.Context, kept *plan.Kept) error {
	var annotations map[string]*string
	switch {
	case kept.Heir != "":
		annotations = map[string]*string{inventory.OwnerAnnotation: &kept.Heir}
	case kept.Cause == plan.Released && len(kept.Foreign) > 0:
		annotations = map[string]*string{inventory.OwnerAnnotation: nil, adoption.OriginAnnotation: nil}
	default:
		return nil
	}
	kind, err := p.resolve(ctx, kept.Ref.GroupKind())
	if err == nil {
		err = retry(ctx, func() error {
			return p.Client.Annotate(ctx, kind.Resource, kept.Ref.Namespace, kept.Ref.Name, kept.Meta.UID, annotations)
		})
	}
	if err != nil && !isAbsent(err) {
		return fmt.Errorf("letting go of %s: %w", kept.Ref, err)
	}
	return nil
}
