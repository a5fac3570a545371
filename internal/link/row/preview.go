package row

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/inventory"
)

// Preview logs what Run would do, in its order, and changes nothing. It returns ErrFailed if the server would refuse an object.
func (r *Row) Preview(ctx context.Context) error {
	r.Shared = NewShared(ctx, r.client)
	r.catalog = r.Shared.Catalog
	r.applier.DryRun = true
	p := preview{Row: r, changing: sets.New[manifest.Ref]()}
	var pre, post []string
	if r.install != nil {
		var err error
		pre, post, err = r.install.Preview(ctx, r.hookRunner(ctx))
		if err != nil {
			return err
		}
	}
	for wave := apply.Guards; wave <= apply.Interceptors; wave++ {
		if wave == apply.Roles {
			p.namespace(ctx)
			p.hooks(pre)
		}
		for i := range r.memory.objects {
			if o := &r.memory.objects[i]; o.request != nil && o.wave == wave {
				if err := p.object(ctx, o); err != nil {
					return err
				}
			}
		}
	}
	if len(p.refused) > 0 {
		return fmt.Errorf("%w:%s", ErrFailed, list(p.refused))
	}
	p.hooks(post)
	return p.pruning(ctx)
}

type preview struct {
	*Row
	// changing holds the CRDs and namespaces that would be written. The server cannot try what depends on those.
	changing sets.Set[manifest.Ref]
	refused  []Item
}

func (p *preview) tell(action apply.Action, ref manifest.Ref, reason string) {
	p.Log(strings.TrimSuffix(fmt.Sprintf("would %s %s: %s", action, ref, reason), ": "))
}

func (p *preview) hooks(names []string) {
	for _, name := range names {
		p.Log("would run the " + name)
	}
}

func namespaceRef(name string) manifest.Ref {
	return manifest.Ref{Kind: manifest.NamespaceKind.Kind, Name: name}
}

func (p *preview) namespace(ctx context.Context) {
	ref := namespaceRef(p.memory.namespace)
	if p.createsNamespace() && !p.changing.Has(ref) && apierrors.IsNotFound(p.client.Get(ctx, cluster.Namespaces, "", ref.Name, nil)) {
		p.changing.Insert(ref)
		p.tell(apply.Created, ref, "it is the namespace for objects that name none")
	}
}

func (p *preview) object(ctx context.Context, o *object) error {
	crd := p.memory.crdOf(o.name)
	crdChanges := crd >= 0 && p.changing.Has(p.memory.objects[crd].ref)
	kind, err := p.catalog.Resolve(ctx, o.name)
	switch {
	case kinds.Absent(err) && crdChanges:
		p.tell(apply.Created, o.ref, "not checked, since its CRD comes first")
		return nil
	case errors.As(err, new(*kinds.MissingError)):
		p.tell(apply.Created, o.ref, "once its kind is served")
		return nil
	case kinds.Absent(err):
		p.refuse(o, err.Error())
		return nil
	case err != nil:
		return err
	}
	o.setKind(p.memory.desired, resolution{kind: kind})
	result, failure := p.applier.Apply(ctx, *o.request, apply.Target{Resource: kind.Resource, Ref: o.ref})
	switch {
	case failure == nil:
		p.tell(result.Action, o.ref, result.Reason)
	case failure.NamespaceMissing && p.changing.Has(namespaceRef(o.ref.Namespace)):
		p.tell(apply.Created, o.ref, "not checked, since its namespace comes first")
	case crdChanges:
		p.tell(result.Action, o.ref, "not checked, since its CRD changes first")
	case failure.Retryable:
		p.tell(result.Action, o.ref, "not yet: "+failure.Message)
	default:
		p.refuse(o, failure.Message)
	}
	if o.wave == apply.Definitions && result.Action != apply.Unchanged {
		p.changing.Insert(o.ref)
	}
	return nil
}

func (p *preview) refuse(o *object, cause string) {
	p.refused = append(p.refused, Item{Subject: o.ref.String(), Message: o.origin.String() + ": " + cause})
}

func (p *preview) pruning(ctx context.Context) error {
	if p.Name == "" {
		return nil
	}
	stored, err := inventory.List(ctx, p.client, p.declared.Namespaces(), &p.declared.Owner)
	if err != nil {
		return err
	}
	found, err := findLeftovers(p.declared, stored)
	if err != nil {
		return err
	}
	for _, ref := range found.spared {
		p.tell("keep", ref, movedAway)
	}
	return p.prune(ctx, found)
}
