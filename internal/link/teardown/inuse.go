package teardown

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// crdsInUse finds, among the going objects, the CRDs with instances that will not go along with the rest.
// With forecast, it takes the drain to have ended.
func (p *pass) crdsInUse(ctx context.Context, going []plan.Object, forecast bool) (map[string]plan.Use, error) {
	goingUIDs := map[types.UID]bool{}
	for _, object := range going {
		if kind := object.Ref.GroupKind(); kind != manifest.CRDKind && kind != manifest.NamespaceKind {
			goingUIDs[object.Meta.UID] = true
		}
	}
	inUse := map[string]plan.Use{}
	for _, object := range going {
		if object.Ref.GroupKind() != manifest.CRDKind {
			continue
		}
		use, err := p.useOf(ctx, object.Ref.Name, goingUIDs, forecast)
		if err != nil {
			return nil, err
		}
		if use.Reason != "" {
			inUse[object.Ref.Name] = use
		}
	}
	return inUse, nil
}

func (p *pass) useOf(ctx context.Context, crd string, going map[types.UID]bool, forecast bool) (plan.Use, error) {
	plural, group, _ := strings.Cut(crd, ".")
	kind, err := p.Catalog.Resolve(ctx, kinds.Name{Group: group, Kind: plural})
	if kinds.Absent(err) {
		return p.useOfUnserved(ctx, crd)
	}
	if err != nil {
		return plan.Use{}, err
	}
	instances, err := p.instances(ctx, kind, "")
	if apierrors.IsForbidden(err) {
		return plan.Use{Reason: "you may not list its instances in every namespace"}, nil
	}
	if err != nil {
		return plan.Use{}, err
	}
	var remaining []plan.Instance
	for _, instance := range instances {
		ownersGone := p.ownersGone(ctx, instance, going)
		if drained := going[instance.Meta.UID] || ownersGone && !p.keeps(instance); !forecast || !drained {
			remaining = append(remaining, plan.Instance{Object: instance, OwnersGone: ownersGone})
		}
	}
	return p.input.UseBy(remaining), nil
}

// useOfUnserved finds no use for a CRD that somebody else has just deleted.
func (p *pass) useOfUnserved(ctx context.Context, crd string) (plan.Use, error) {
	found, err := p.findRefs(ctx, []manifest.Ref{{Group: manifest.CRDKind.Group, Kind: manifest.CRDKind.Kind, Name: crd}})
	if err != nil {
		return plan.Use{}, fmt.Errorf("counting the instances of %s: %w", crd, err)
	}
	if len(found) == 0 {
		return plan.Use{}, nil
	}
	return plan.Use{Reason: "it is not served, so its instances cannot be counted"}, nil
}
