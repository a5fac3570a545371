package teardown

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/keep"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// DeleteCustomResources deletes those that the leavers declare, and leaves their inventories as they are.
func DeleteCustomResources(ctx context.Context, options Options, request Request) error {
	t := &teardown{Options: options, pruning: true, Request: request}
	for _, leaver := range t.Leavers {
		t.Groups = append(t.Groups, plan.Group{Objects: manifest.Custom(leaver.Objects)})
	}
	if _, err := t.readInventories(ctx); err != nil {
		return err
	}
	p, err := t.newPass(ctx)
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{p.spareOwnersOfKept, p.drain, p.removeCertificates} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for _, kept := range plan.Decide(p.input).Kept {
		p.logf("keeping %s: %s", kept.Ref, kept.Reason)
	}
	return nil
}

// spareOwnersOfKept leaves out each object with which the garbage collector would take one that is marked as kept.
func (p *pass) spareOwnersOfKept(ctx context.Context) error {
	groups, namespaces := sets.New[string](), sets.New[string]()
	for _, object := range p.input.Objects {
		groups.Insert(object.Ref.Group)
		namespaces.Insert(object.Ref.Namespace)
	}
	searched, err := p.ownableKinds(ctx, groups)
	if err != nil {
		return err
	}
	known := map[types.UID][]metav1.OwnerReference{}
	for _, kind := range searched {
		for namespace := range namespaces {
			instances, err := p.instances(ctx, kind, namespace)
			if err != nil && !apierrors.IsForbidden(err) {
				return err
			}
			for _, instance := range instances {
				if policy := keep.Policy(instance.Ref.GroupKind(), instance.Meta.Annotations); policy != "" {
					p.spare(p.ancestors(ctx, instance, known), "it owns "+instance.Ref.String()+", which is annotated "+policy)
				}
			}
		}
	}
	return nil
}

func (p *pass) spare(uids []types.UID, reason string) {
	p.input.Objects = slices.DeleteFunc(p.input.Objects, func(object plan.Object) bool {
		spared := slices.Contains(uids, object.Meta.UID)
		if spared {
			p.logf("keeping %s: %s", object.Ref, reason)
		}
		return spared
	})
}
