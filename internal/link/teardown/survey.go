package teardown

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/adoption"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

var clusterRoleKind = schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRole"}

// survey reads the objects of the groups, and returns those that exist.
func (p *pass) survey(ctx context.Context, groups []plan.Group) ([]plan.Object, error) {
	var wanted []plan.Object
	for level, together := range plan.Levels(groups) {
		for _, group := range together {
			for _, ref := range group.Objects {
				if ref.GroupKind() != manifest.NamespaceKind || p.Namespaces {
					wanted = append(wanted, plan.Object{Ref: ref, Group: group.Name, Level: level, Unmarked: group.Unmarked})
				}
			}
		}
	}
	found, err := p.find(ctx, wanted)
	if err != nil {
		return nil, err
	}
	owners := map[types.UID][]metav1.OwnerReference{}
	for i, object := range found {
		found[i].Ancestors = p.ancestors(ctx, object, owners)
	}
	return found, nil
}

// findRefs returns those of refs that exist, without asking what they hold.
func (p *pass) findRefs(ctx context.Context, refs []manifest.Ref) ([]plan.Object, error) {
	objects := make([]plan.Object, len(refs))
	for i, ref := range refs {
		objects[i] = plan.Object{Ref: ref, Unmarked: true}
	}
	return p.find(ctx, objects)
}

// find fills in the objects that exist. Of two that turn out to be one, the later counts.
func (p *pass) find(ctx context.Context, objects []plan.Object) ([]plan.Object, error) {
	err := each(ctx, objects, func(ctx context.Context, object *plan.Object) error {
		if err := p.read(ctx, object); err != nil && !isAbsent(err) {
			return fmt.Errorf("reading %s: %w", object.Ref, err)
		}
		return nil
	})
	var found []plan.Object
	seen := sets.New[manifest.Ref]()
	for _, object := range slices.Backward(objects) {
		if object.Meta.UID != "" && !seen.Has(object.Ref) {
			found = append(found, object)
		}
		seen.Insert(object.Ref)
	}
	slices.Reverse(found)
	return found, err
}

func isAbsent(err error) bool { return kinds.Absent(err) || apierrors.IsNotFound(err) }

func (p *pass) resolve(ctx context.Context, kind schema.GroupKind) (kinds.Kind, error) {
	return p.Catalog.Resolve(ctx, kinds.Of(kind.WithVersion("")))
}

// read brings an object up to date.
func (p *pass) read(ctx context.Context, object *plan.Object) error {
	kind, err := p.resolve(ctx, object.Ref.GroupKind())
	if err != nil {
		return err
	}
	if !kind.Namespaced {
		object.Ref.Namespace = ""
	}
	// Telling content from defaults takes a second request, which conflicts with any write in between.
	for attempt := 0; ; attempt++ {
		err := retry(ctx, func() error { return p.readOnce(ctx, kind.Resource, object) })
		if !apierrors.IsConflict(err) || attempt == maxConflicts {
			return err
		}
	}
}

func (p *pass) readOnce(ctx context.Context, resource cluster.Resource, object *plan.Object) error {
	object.Meta = metav1.ObjectMeta{}
	object.Foreign = nil
	object.Aggregates = nil
	var item cluster.Item
	if err := p.Client.Get(ctx, resource, object.Ref.Namespace, object.Ref.Name, &item); err != nil {
		return err
	}
	var live metav1.PartialObjectMetadata
	if err := item.Into(&live); err != nil {
		return err
	}
	if object.Ref.GroupKind() == clusterRoleKind {
		var role rbacv1.ClusterRole
		if err := item.Into(&role); err != nil {
			return err
		}
		if role.AggregationRule != nil {
			object.Aggregates = role.AggregationRule.ClusterRoleSelectors
		}
	}
	applied := live.Annotations[inventory.OwnerAnnotation] != ""
	if !object.Unmarked && applied && live.DeletionTimestamp == nil && adoption.OriginOf(&live.ObjectMeta) != adoption.Created {
		var err error
		object.Foreign, err = adoption.ForeignContent(ctx, p.Client, resource, item)
		if err != nil {
			return err
		}
	}
	object.Meta = live.ObjectMeta
	return nil
}

// liveAttachments returns the attached objects that exist and are not on their way out.
func (p *pass) liveAttachments(ctx context.Context) ([]manifest.Ref, error) {
	attached, err := p.findRefs(ctx, p.attached)
	var live []manifest.Ref
	for _, object := range attached {
		if object.Meta.DeletionTimestamp == nil && !p.ownersGone(ctx, object, map[types.UID]bool{}) {
			live = append(live, object.Ref)
		}
	}
	return live, err
}

// instances lists the objects of a kind in a namespace, or in all.
func (p *pass) instances(ctx context.Context, kind kinds.Kind, namespace string) ([]plan.Object, error) {
	var found []plan.Object
	err := retry(ctx, func() error {
		found = nil
		var undecodable error
		_, err := p.Client.List(ctx, cluster.Query{Resource: kind.Resource, Namespace: namespace, MetadataOnly: true}, func(item cluster.Item) {
			var live metav1.PartialObjectMetadata
			if err := item.Into(&live); err != nil {
				undecodable = err
			}
			ref := manifest.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: item.Namespace, Name: item.Name}
			found = append(found, plan.Object{Ref: ref, Meta: live.ObjectMeta, Unmarked: true})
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
