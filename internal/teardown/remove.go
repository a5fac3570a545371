package teardown

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/inventory"
	"github.com/crdlink/crdlink/internal/manifest"
)

// removeAndWait waits only for what hangs on an operator. Kubernetes finishes the rest by itself,
// and some of it, such as a claim in use, only after Tilt has deleted its own resources.
func (r *run) removeAndWait(ctx context.Context, targets []target) error {
	removed, err := r.remove(ctx, targets)
	if err != nil {
		return err
	}
	return r.await(ctx, slices.DeleteFunc(removed, func(t target) bool {
		return manifest.BuiltIn(t.ref.Group) && t.ref.GroupKind() != manifest.CRDKind && !needsOperator(t.live.Finalizers)
	}))
}

// remove asks for the deletion of the targets that need not be spared, and returns those.
func (r *run) remove(ctx context.Context, targets []target) ([]target, error) {
	targets = slices.Clone(targets)
	err := each(ctx, targets, func(ctx context.Context, t *target) error {
		removed, err := r.removeOne(ctx, t)
		if !removed {
			t.live.UID = ""
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting %s: %w", t.ref, err)
		}
		return nil
	})
	return slices.DeleteFunc(targets, func(t target) bool { return t.live.UID == "" }), err
}

// removeOne deletes exactly the version that it judged, so that a takeover in between is not missed.
func (r *run) removeOne(ctx context.Context, t *target) (bool, error) {
	for attempt := 0; ; attempt++ {
		if spared, err := r.spare(ctx, t); spared {
			return false, err
		}
		only := &metav1.Preconditions{UID: &t.live.UID, ResourceVersion: &t.live.ResourceVersion}
		if attempt >= 5 { // its operator writes without pause
			only.ResourceVersion = nil
		}
		err := persist(ctx, func() error { return r.client.Delete(ctx, t.resource, t.ref.Namespace, t.ref.Name, only) })
		if err == nil {
			r.logf("deleting %s", t.ref)
			return true, nil
		}
		if !apierrors.IsConflict(err) || attempt >= 10 {
			return false, err
		}
		if err := r.read(ctx, t); err != nil {
			return false, err
		}
	}
}

// spare reports whether t must stay, and hands it to the row that still wants it, which can then delete it in its turn.
func (r *run) spare(ctx context.Context, t *target) (bool, error) {
	reason, heir := r.whySpared(t.ref, &t.live, t.unmarked)
	if reason == "" {
		return false, nil
	}
	r.logf("keeping %s: %s", t.ref, reason)
	if t.ref.Namespace != "" {
		r.mu.Lock()
		r.sheltering[t.ref.Namespace] = t.ref
		r.mu.Unlock()
	}
	if heir == "" {
		return true, nil
	}
	patch := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: t.live.UID, Annotations: map[string]string{inventory.OwnerAnnotation: heir}}}
	return true, r.client.Merge(ctx, t.resource, t.ref.Namespace, t.ref.Name, patch)
}
