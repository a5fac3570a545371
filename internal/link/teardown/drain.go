package teardown

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// drain deletes what needs an operator, and waits for it and for the custom resources that it owned.
func (p *pass) drain(ctx context.Context) error {
	decided := plan.Decide(p.input)
	// Once an owner is gone, nothing ties what it owned to this teardown.
	owned, terminating, err := p.descendants(ctx, decided.Going())
	if err != nil {
		return err
	}
	needsOperators := len(owned)+len(terminating) > 0 || len(decided.Rounds) > 0 && decided.Rounds[0].Step <= plan.Finalized
	if needsOperators && p.Operators != nil {
		if err := p.Operators.Start(ctx); err != nil {
			return err
		}
	}
	if err := p.removeSteps(ctx, plan.CustomResources, plan.CustomResources); err != nil {
		return err
	}
	if err := p.collect(ctx, p.deleted); err != nil {
		return err
	}
	going := map[types.UID]bool{}
	awaited := slices.DeleteFunc(owned, func(object plan.Object) bool { return !p.ownersGone(ctx, object, going) })
	theirs, err := p.leavingAlongside(ctx)
	if err != nil {
		return err
	}
	if err := p.await(ctx, slices.Concat(awaited, terminating, theirs)); err != nil {
		return err
	}
	return p.removeSteps(ctx, plan.Finalized, plan.Finalized)
}

// leavingAlongside returns the custom resources that other commands are about to delete.
func (p *pass) leavingAlongside(ctx context.Context) ([]plan.Object, error) {
	var groups []plan.Group
	for _, other := range p.alongside {
		groups = append(groups, plan.Group{Objects: manifest.Custom(other.Objects)})
	}
	theirs, err := p.survey(ctx, groups)
	going := plan.Decide(plan.Input{Objects: theirs, Ownership: p.input.Ownership}).Going()
	return slices.DeleteFunc(going, plan.Object.IsCertificate), err
}

// descendants looks at the custom resources with finalizers, in the API groups being torn down. owned holds those that the going ones own at
// any depth, or that lost their owners to an attempt that timed out. terminating holds the instances of going CRDs that Tilt or a person has deleted.
func (p *pass) descendants(ctx context.Context, going []plan.Object) (owned, terminating []plan.Object, _ error) {
	groups, roots, crds := sets.New[string](), sets.New[types.UID](), map[string]plan.Object{}
	for _, object := range going {
		if object.Ref.GroupKind() == manifest.CRDKind {
			_, group, _ := strings.Cut(object.Ref.Name, ".")
			groups.Insert(group)
			crds[object.Ref.Name] = object
		} else if !manifest.BuiltIn(object.Ref.Group) {
			groups.Insert(object.Ref.Group)
			roots.Insert(object.Meta.UID)
		}
	}
	owners := map[types.UID][]metav1.OwnerReference{}
	for _, group := range sets.List(groups) {
		served, err := p.Catalog.InGroup(ctx, group)
		if err != nil {
			return nil, nil, err
		}
		for _, kind := range served {
			instances, err := p.instances(ctx, kind, "")
			if err != nil && !apierrors.IsForbidden(err) {
				return nil, nil, err
			}
			crd, crdGoes := crds[kind.Plural+"."+group]
			for _, instance := range instances {
				switch {
				case len(instance.Meta.Finalizers) == 0:
				case crdGoes && (crd.Meta.DeletionTimestamp != nil || deletedByTilt(instance)):
					terminating = append(terminating, instance)
				case crdGoes && p.orphanedIn(ctx, instance, groups), roots.HasAny(p.ancestors(ctx, instance, owners)...):
					owned = append(owned, instance)
				}
			}
		}
	}
	return owned, terminating, nil
}

// deletedByTilt holds for an object of k8s_yaml that is terminating. Tilt does not wait for it.
func deletedByTilt(object plan.Object) bool {
	return object.Meta.DeletionTimestamp != nil && object.Meta.Labels["app.kubernetes.io/managed-by"] == "tilt"
}

// removeCertificates spares those of an operator that has to stay.
func (p *pass) removeCertificates(ctx context.Context) error {
	if !slices.ContainsFunc(p.input.Objects, plan.Object.IsCertificate) {
		return nil
	}
	decided, err := p.forecast(ctx)
	if err != nil {
		return err
	}
	before := len(p.deleted)
	if err := p.removeAndWait(ctx, slices.DeleteFunc(decided.Going(), func(object plan.Object) bool { return !object.IsCertificate() })); err != nil {
		return err
	}
	return p.collect(ctx, p.deleted[before:])
}
