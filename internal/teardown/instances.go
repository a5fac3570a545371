package teardown

import (
	"context"
	"errors"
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

// drain deletes custom resources, dependents first, and waits for them and for the custom resources that they owned.
func (r *run) drain(ctx context.Context, custom, crds []target) error {
	// Once an owner is gone, nothing ties what it owned to this plan.
	owned, err := r.descendants(ctx, custom, crds)
	if err != nil {
		return err
	}
	for _, level := range byLevel(custom) {
		if err := r.removeAndWait(ctx, level); err != nil {
			return err
		}
	}
	if err := r.collect(ctx, custom); err != nil {
		return err
	}
	fates := map[types.UID]bool{}
	awaited := slices.DeleteFunc(owned, func(t target) bool { return !r.abandoned(ctx, t.live.OwnerReferences, t.ref.Namespace, fates) })
	for _, other := range r.Alongside {
		theirs, err := r.findRefs(ctx, manifest.Custom(other.Objects))
		if err != nil {
			return err
		}
		plan := Plan{Owners: sets.New(other.Owner.ID()), Claims: r.Claims}
		awaited = append(awaited, slices.DeleteFunc(theirs, func(t target) bool {
			reason, _ := plan.whySpared(t.ref, &t.live, false)
			return reason != ""
		})...)
	}
	return r.await(ctx, awaited)
}

// descendants returns the custom resources that roots own at any depth and that have finalizers, in the API groups being torn down.
// It adds those instances of crds that are going because their owners went, as after an earlier attempt that ran out of patience.
func (r *run) descendants(ctx context.Context, roots, crds []target) ([]target, error) {
	groups, ours := sets.New[string](), map[types.UID]bool{}
	for _, t := range roots {
		groups.Insert(t.ref.Group)
		ours[t.live.UID] = true
	}
	for _, crd := range crds {
		_, group, _ := strings.Cut(crd.ref.Name, ".")
		groups.Insert(group)
	}
	var found []target
	for _, group := range sets.List(groups) {
		served, err := r.catalog.InGroup(ctx, group)
		if err != nil {
			return nil, err
		}
		for _, kind := range served {
			instances, err := r.instances(ctx, kind, "")
			if err != nil && !apierrors.IsForbidden(err) {
				return nil, err
			}
			leaving := slices.ContainsFunc(crds, func(crd target) bool {
				reason, _ := r.whySpared(crd.ref, &crd.live, crd.unmarked)
				return crd.ref.Name == kind.Plural+"."+group && reason == ""
			})
			found = append(found, slices.DeleteFunc(instances, func(t target) bool {
				going := leaving && len(t.live.Finalizers) > 0 && r.orphanedIn(ctx, t, groups)
				return len(t.live.Finalizers) == 0 || !going && !r.descends(ctx, t, ours)
			})...)
		}
	}
	return found, nil
}

// descends reports whether one of t's ancestors is marked in ours, which also remembers the answers.
func (r *run) descends(ctx context.Context, t target, ours map[types.UID]bool) bool {
	return slices.ContainsFunc(t.live.OwnerReferences, func(ref metav1.OwnerReference) bool {
		if _, known := ours[ref.UID]; !known {
			ours[ref.UID] = false // ends a cycle
			owner, err := r.owner(ctx, ref, t.ref.Namespace)
			ours[ref.UID] = err == nil && owner.live.UID == ref.UID && r.descends(ctx, owner, ours)
		}
		return ours[ref.UID]
	})
}

// unusedCRDs returns the CRDs that have no instances left but those which go with the rest of the plan.
func (r *run) unusedCRDs(ctx context.Context, crds, rest []target) ([]target, error) {
	fates := map[types.UID]bool{}
	for _, t := range rest {
		if reason, _ := r.whySpared(t.ref, &t.live, t.unmarked); reason == "" {
			fates[t.live.UID] = true
		}
	}
	var unused []target
	for _, crd := range crds {
		if reason, _ := r.whySpared(crd.ref, &crd.live, crd.unmarked); reason == "" {
			reason, err := r.whyInUse(ctx, crd, fates)
			if err != nil {
				return nil, err
			}
			if reason != "" {
				r.logf("keeping %s: %s", crd.ref, reason)
				continue
			}
		}
		unused = append(unused, crd)
	}
	// An operator that stays may not start without all its kinds.
	return slices.DeleteFunc(unused, func(crd target) bool { return r.staying.Has(crd.group) }), nil
}

// whyInUse also marks the CRD's group as staying if an instance still needs its operator.
func (r *run) whyInUse(ctx context.Context, crd target, fates map[types.UID]bool) (string, error) {
	plural, group, _ := strings.Cut(crd.ref.Name, ".")
	kind, err := r.catalog.Resolve(ctx, kinds.Name{Group: group, Kind: plural})
	if kinds.Absent(err) {
		return "it is not served, so its instances cannot be counted", nil
	}
	if err != nil {
		return "", err
	}
	instances, err := r.instances(ctx, kind, "")
	if apierrors.IsForbidden(err) {
		return "you may not list its instances in every namespace", nil
	}
	if err != nil {
		return "", err
	}
	var remaining []manifest.Ref
	for _, t := range instances {
		reason, _ := r.whySpared(t.ref, &t.live, true)
		if needsOperator(t.live.Finalizers) && reason != keptByPolicy {
			r.staying.Insert(crd.group)
			return fmt.Sprintf("%s still exists. Its finalizer needs the operator, so what came with the CRD stays too; run this again once it is gone", t.ref), nil
		}
		if reason != "" || !r.abandoned(ctx, t.live.OwnerReferences, t.ref.Namespace, fates) {
			remaining = append(remaining, t.ref)
		}
	}
	switch len(remaining) {
	case 0:
		return "", nil
	case 1:
		return fmt.Sprintf("%s still exists", remaining[0]), nil
	}
	return fmt.Sprintf("%s and %d more still exist", remaining[0], len(remaining)-1), nil
}

func (r *run) instances(ctx context.Context, kind kinds.Kind, namespace string) ([]target, error) {
	var found []target
	err := persist(ctx, func() error {
		found = nil
		var undecodable error
		_, err := r.client.List(ctx, cluster.Query{Resource: kind.Resource, Namespace: namespace, MetadataOnly: true}, func(item cluster.Item) {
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

func (r *run) gone(ctx context.Context, ref metav1.OwnerReference, namespace string, fates map[types.UID]bool) bool {
	owner, err := r.owner(ctx, ref, namespace)
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	return owner.live.UID != ref.UID || !slices.Contains(owner.live.Finalizers, metav1.FinalizerOrphanDependents) && r.abandoned(ctx, owner.live.OwnerReferences, owner.ref.Namespace, fates)
}

// owner reads the owner of an object in namespace. The garbage collector leaves alone an object whose owner cannot be looked up.
func (r *run) owner(ctx context.Context, ref metav1.OwnerReference, namespace string) (target, error) {
	kind, err := r.resolve(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
	switch {
	case err != nil:
		return target{}, err
	case !kind.Namespaced:
		namespace = ""
	case namespace == "":
		return target{}, errors.New("a cluster-scoped object cannot have a namespaced owner")
	}
	t := target{ref: manifest.Ref{Namespace: namespace, Name: ref.Name}, resource: kind.Resource}
	err = r.read(ctx, &t)
	return t, err
}
