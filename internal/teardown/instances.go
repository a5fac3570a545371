package teardown

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/cluster"
	"github.com/crdlink/crdlink/internal/kinds"
	"github.com/crdlink/crdlink/internal/manifest"
)

// orphans returns the custom resources that the garbage collector is about to delete because their
// owners went, in the API groups being torn down. Their finalizers need the same operators.
func (r *run) orphans(ctx context.Context, custom, crds []target) ([]target, error) {
	groups := sets.New[string]()
	for _, t := range custom {
		groups.Insert(t.ref.Group)
	}
	for _, crd := range crds {
		_, group, _ := strings.Cut(crd.ref.Name, ".")
		groups.Insert(group)
	}
	var orphans []target
	fates := map[types.UID]bool{}
	for _, group := range sets.List(groups) {
		served, err := r.catalog.InGroup(ctx, group)
		if err != nil {
			return nil, err
		}
		for _, kind := range served {
			instances, err := r.instances(ctx, kind)
			if err != nil && !apierrors.IsForbidden(err) {
				return nil, err
			}
			for _, instance := range instances {
				if len(instance.live.Finalizers) > 0 && r.abandoned(ctx, instance.live.OwnerReferences, instance.ref.Namespace, fates) {
					orphans = append(orphans, instance)
				}
			}
		}
	}
	return orphans, nil
}

// removeCRDs deletes the CRDs that have no instances left but those which go with the rest of the plan.
func (r *run) removeCRDs(ctx context.Context, crds, rest []target) error {
	fates := map[types.UID]bool{}
	for _, t := range rest {
		if reason, _ := r.whySpared(t.ref, &t.live, t.unmarked); reason == "" {
			fates[t.live.UID] = true
		}
	}
	var empty []target
	for _, crd := range crds {
		if reason, _ := r.whySpared(crd.ref, &crd.live, crd.unmarked); reason == "" {
			reason, err := r.whyInUse(ctx, crd, fates)
			if err != nil {
				return err
			}
			if reason != "" {
				r.logf("keeping %s: %s", crd.ref, reason)
				continue
			}
		}
		empty = append(empty, crd)
	}
	return r.removeAndWait(ctx, empty)
}

func (r *run) whyInUse(ctx context.Context, crd target, fates map[types.UID]bool) (string, error) {
	plural, group, _ := strings.Cut(crd.ref.Name, ".")
	kind, err := r.catalog.Resolve(ctx, kinds.Name{Group: group, Kind: plural})
	if kinds.Absent(err) {
		return "it is not served, so its instances cannot be counted", nil
	}
	if err != nil {
		return "", err
	}
	instances, err := r.instances(ctx, kind)
	if apierrors.IsForbidden(err) {
		return "you may not list its instances in every namespace", nil
	}
	if err != nil {
		return "", err
	}
	instances = slices.DeleteFunc(instances, func(t target) bool {
		return t.live.Annotations[downPolicy] != "keep" && r.abandoned(ctx, t.live.OwnerReferences, t.ref.Namespace, fates)
	})
	switch len(instances) {
	case 0:
		return "", nil
	case 1:
		return fmt.Sprintf("%s still exists", instances[0].ref), nil
	}
	return fmt.Sprintf("%s and %d more still exist", instances[0].ref, len(instances)-1), nil
}

func (r *run) instances(ctx context.Context, kind kinds.Kind) ([]target, error) {
	var found []target
	err := persist(ctx, func() error {
		found = nil
		var undecodable error
		_, err := r.client.List(ctx, cluster.Query{Resource: kind.Resource, MetadataOnly: true}, func(item cluster.Item) {
			var object metav1.PartialObjectMetadata
			if err := item.Into(&object); err != nil {
				undecodable = err
			}
			ref := manifest.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: item.Namespace, Name: item.Name}
			found = append(found, target{ref: ref, resource: kind.Resource, live: object.ObjectMeta})
		})
		if err != nil {
			return err
		}
		return undecodable
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("listing %s.%s: %w", kind.Plural, kind.Group, err)
	}
	return found, nil
}

// abandoned reports whether an object has owners, and each is certainly gone or going. fates remembers the answers.
func (r *run) abandoned(ctx context.Context, owners []metav1.OwnerReference, namespace string, fates map[types.UID]bool) bool {
	for _, owner := range owners {
		if _, known := fates[owner.UID]; !known {
			fates[owner.UID] = false // a cycle keeps itself alive
			fates[owner.UID] = r.gone(ctx, owner, namespace, fates)
		}
		if !fates[owner.UID] {
			return false
		}
	}
	return len(owners) > 0
}

func (r *run) gone(ctx context.Context, owner metav1.OwnerReference, namespace string, fates map[types.UID]bool) bool {
	kind, err := r.resolve(ctx, schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
	if err != nil {
		return false // the garbage collector does nothing about an owner of an unknown kind
	}
	t := target{ref: manifest.Ref{Namespace: namespace, Name: owner.Name}, resource: kind.Resource}
	if err := r.read(ctx, &t); err != nil {
		return apierrors.IsNotFound(err)
	}
	return t.live.UID != owner.UID || r.abandoned(ctx, t.live.OwnerReferences, namespace, fates)
}
