package down

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// cascade is a CRD or a namespace, whose deletion takes other objects along.
type cascade struct {
	ref manifest.Ref
	// definition is set for a CRD.
	definition kinds.Definition
}

func cascadesOf(objects []manifest.Object, going []manifest.Ref) []cascade {
	var found []cascade
	for _, obj := range objects {
		ref := manifest.RefOf(obj.Unstructured)
		if !slices.Contains(going, ref) || obj.GetAnnotations()["tilt.dev/down-policy"] == "keep" {
			continue
		}
		switch ref.GroupKind() {
		case manifest.CRDKind:
			found = append(found, cascade{ref, kinds.DefinitionOf(obj.Unstructured)})
		case manifest.NamespaceKind:
			found = append(found, cascade{ref: ref})
		}
	}
	return found
}

func (c cascade) takes(ref manifest.Ref, deleteNamespaces bool) bool {
	if c.ref.GroupKind() == manifest.NamespaceKind {
		return deleteNamespaces && ref.Namespace == c.ref.Name
	}
	return ref.Group == c.definition.Group && ref.Kind == c.definition.Kind
}

// refuseCascades fails if Tilt would destroy, along with a CRD or namespace of k8s_yaml, a live object that the Tiltfile means to keep.
func (f *forecast) refuseCascades(ctx context.Context, session tilt.Session, deleteNamespaces bool) error {
	if len(f.Cascades) == 0 {
		return nil
	}
	client, err := session.Cluster(func(string) {})
	if err != nil {
		return err
	}
	catalog := kinds.NewCatalog(ctx, client, func() {})
	for _, ref := range f.meantToStay(session) {
		i := slices.IndexFunc(f.Cascades, func(c cascade) bool { return c.takes(ref, deleteNamespaces) })
		if i < 0 {
			continue
		}
		kind, err := catalog.Resolve(ctx, kinds.Of(ref.GroupKind().WithVersion("")))
		if !kind.Namespaced {
			ref.Namespace = ""
		}
		if err == nil && f.Cascades[i].takes(ref, deleteNamespaces) && client.Get(ctx, kind.Resource, ref.Namespace, ref.Name, nil) == nil {
			return fmt.Errorf("nothing was deleted: %s is to stay, but Tilt would destroy it along with %s, which is in k8s_yaml. "+
				"Move that to a k8s_link, or annotate it tilt.dev/down-policy: keep; or else delete the first yourself", ref, f.Cascades[i].ref)
		}
	}
	return nil
}

// meantToStay returns the objects that are marked as kept, and those of the rows and resources that do not go.
func (f *forecast) meantToStay(session tilt.Session) []manifest.Ref {
	kept := func(requests []plan.KeepRequest, namespace string) []manifest.Ref {
		var refs []manifest.Ref
		for _, request := range requests {
			refs = append(refs, request.Ref)
		}
		return manifest.Qualify(refs, namespace)
	}
	staying := slices.Concat(slices.Collect(maps.Values(f.Staying))...)
	for _, o := range f.Rows {
		declared := o.Inventory(session)
		staying = append(staying, kept(o.Kept, declared.Owner.Namespace)...)
		if !f.enables(o.Row) || !slices.Contains(f.DrainAfter, api.RowID(o.Row)) {
			staying = append(staying, declared.Objects...)
		}
	}
	return append(staying, kept(f.Keep, session.Namespace)...)
}
