package teardown

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kinds"
	"github.com/crdlink/crdlink/internal/manifest"
)

// survey reads the objects of the plan, and returns those that exist and are of a kind to delete.
func (r *run) survey(ctx context.Context) ([]target, error) {
	var wanted []target
	mentioned := sets.New[manifest.Ref]()
	for level, groups := range levels(r.Groups) {
		for _, group := range groups {
			for _, ref := range group.Objects {
				switch kind := ref.GroupKind(); {
				case kind == manifest.CRDKind && !r.CRDs:
					if ref.Namespace = ""; !mentioned.Has(ref) {
						r.logf("keeping %s: deleting a CRD would take all its objects along", ref)
					}
					mentioned.Insert(ref)
				case kind != manifest.NamespaceKind || r.Namespaces:
					wanted = append(wanted, target{ref: ref, group: group.Name, level: level, unmarked: group.Unmarked})
				}
			}
		}
	}
	return r.find(ctx, wanted)
}

func (r *run) findRefs(ctx context.Context, refs []manifest.Ref) ([]target, error) {
	targets := make([]target, len(refs))
	for i, ref := range refs {
		targets[i].ref = ref
	}
	return r.find(ctx, targets)
}

// find fills in the targets that exist. Of two that turn out to be one object, the later counts.
func (r *run) find(ctx context.Context, targets []target) ([]target, error) {
	err := each(ctx, targets, func(ctx context.Context, t *target) error {
		kind, err := r.resolve(ctx, t.ref.GroupKind())
		if err == nil {
			if t.resource = kind.Resource; !kind.Namespaced {
				t.ref.Namespace = ""
			}
			err = r.read(ctx, t)
		}
		if err != nil && !kinds.Absent(err) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading %s: %w", t.ref, err)
		}
		return nil
	})
	slices.Reverse(targets)
	seen := sets.New[manifest.Ref]()
	targets = slices.DeleteFunc(targets, func(t target) bool {
		defer seen.Insert(t.ref)
		return t.live.UID == "" || seen.Has(t.ref)
	})
	slices.Reverse(targets)
	return targets, err
}

func (r *run) resolve(ctx context.Context, kind schema.GroupKind) (kinds.Kind, error) {
	return r.catalog.Resolve(ctx, kinds.Of(kind.WithVersion("")))
}

func (r *run) read(ctx context.Context, t *target) error {
	var object metav1.PartialObjectMetadata
	err := persist(ctx, func() error { return r.client.Get(ctx, t.resource, t.ref.Namespace, t.ref.Name, &object) })
	t.live = object.ObjectMeta
	return err
}
