package teardown

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// ancestors returns an object's owners at any depth, as far as they can be read. known remembers the owners of each.
func (p *pass) ancestors(ctx context.Context, object plan.Object, known map[types.UID][]metav1.OwnerReference) []types.UID {
	var found []types.UID
	for queue := slices.Clone(object.Meta.OwnerReferences); len(queue) > 0; queue = queue[1:] {
		ref := queue[0]
		if slices.Contains(found, ref.UID) {
			continue
		}
		if _, read := known[ref.UID]; !read {
			known[ref.UID] = nil
			if owner, err := p.owner(ctx, ref, object.Ref.Namespace); err == nil && owner.Meta.UID == ref.UID {
				known[ref.UID] = owner.Meta.OwnerReferences
			}
		}
		found = append(found, ref.UID)
		queue = append(queue, known[ref.UID]...)
	}
	return found
}

// ownersGone reports whether an object has owners, and each is certainly gone or going. going remembers the answers.
func (p *pass) ownersGone(ctx context.Context, object plan.Object, going map[types.UID]bool) bool {
	for _, ref := range object.Meta.OwnerReferences {
		if _, known := going[ref.UID]; !known {
			going[ref.UID] = false // a cycle keeps itself alive
			going[ref.UID] = p.ownerGone(ctx, ref, object.Ref.Namespace, going)
		}
		if !going[ref.UID] {
			return false
		}
	}
	return len(object.Meta.OwnerReferences) > 0
}

func (p *pass) ownerGone(ctx context.Context, ref metav1.OwnerReference, namespace string, going map[types.UID]bool) bool {
	owner, err := p.owner(ctx, ref, namespace)
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	orphans := slices.Contains(owner.Meta.Finalizers, metav1.FinalizerOrphanDependents)
	return owner.Meta.UID != ref.UID || !orphans && p.ownersGone(ctx, owner, going)
}

// orphanedIn reports whether all of an object's owners are gone, and one was of groups. It does not ask that we
// deleted that one: a collector that knows only some of a group's kinds may have taken an owner in between.
func (p *pass) orphanedIn(ctx context.Context, object plan.Object, groups sets.Set[string]) bool {
	owners := object.Meta.OwnerReferences
	inGroups := func(ref metav1.OwnerReference) bool { return groups.Has(kindOf(ref).Group) }
	mayExist := func(ref metav1.OwnerReference) bool {
		owner, err := p.owner(ctx, ref, object.Ref.Namespace)
		return !apierrors.IsNotFound(err) && (err != nil || owner.Meta.UID == ref.UID)
	}
	return slices.ContainsFunc(owners, inGroups) && !slices.ContainsFunc(owners, mayExist)
}

// owner reads the owner of an object in namespace. The garbage collector leaves alone an object whose owner cannot be looked up.
func (p *pass) owner(ctx context.Context, ref metav1.OwnerReference, namespace string) (plan.Object, error) {
	kind, err := p.resolve(ctx, kindOf(ref))
	if err != nil {
		return plan.Object{}, err
	}
	if kind.Namespaced && namespace == "" {
		return plan.Object{}, errors.New("a cluster-scoped object cannot have a namespaced owner")
	}
	owner := plan.Object{Ref: manifest.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: ref.Name}, Unmarked: true}
	err = p.read(ctx, &owner)
	return owner, err
}

func kindOf(ref metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}
