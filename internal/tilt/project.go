package tilt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

var allOutlines = cluster.Query{Resource: configMaps, Labels: roleLabel + "=" + roleOutline}

// project answers a row's questions about the rest of its Tiltfile.
type project struct {
	tilt *api
	self string

	// The watches start when a kind is first found missing.
	definers []*cluster.Cache[definer]
	switches map[string]*cluster.Cache[configMap]
}

// definer is a row, or one of Tilt's own resources, that holds CRDs.
type definer struct {
	name        string
	definitions []kinds.Definition
}

// Provider implements row.Others.
func (p *project) Provider(ctx context.Context, kind kinds.Name, changed func()) (row.Provider, bool) {
	if p.definers == nil {
		p.switches = map[string]*cluster.Cache[configMap]{}
		p.definers = []*cluster.Cache[definer]{
			cluster.Watch(ctx, p.tilt.Client, allOutlines, rowDefiner, changed),
			cluster.Watch(ctx, p.tilt.Client, cluster.Query{Resource: applies}, nativeDefiner, changed),
		}
	}
	var found []row.Provider
	for _, cache := range p.definers {
		_ = cache.Reach(ctx, "") // without an answer, the log merely names no row
		definers, _ := cache.Items()
		for _, d := range definers {
			if i := slices.IndexFunc(d.definitions, func(one kinds.Definition) bool { return one.Defines(kind) }); i >= 0 && d.name != p.self {
				found = append(found, row.Provider{Row: d.name, Definition: d.definitions[i], Disabled: p.disabled(ctx, d.name, changed)})
			}
		}
	}
	if len(found) == 0 {
		return row.Provider{}, false
	}
	// An enabled row comes first, as it is the one that will deliver.
	rank := func(provider row.Provider) string { return fmt.Sprint(provider.Disabled, provider.Row) }
	return slices.MinFunc(found, func(a, b row.Provider) int { return strings.Compare(rank(a), rank(b)) }), true
}

func (p *project) disabled(ctx context.Context, resource string, changed func()) bool {
	name := disableName(resource)
	if p.switches[name] == nil {
		p.switches[name] = watch[configMap](ctx, p.tilt, cluster.Query{Resource: configMaps, Fields: cluster.Named(name)}, changed)
	}
	_ = p.switches[name].Reach(ctx, "")
	return p.switches[name].Get("", name).Item.disabled()
}

func rowDefiner(item cluster.Item) (definer, bool) {
	var stored configMap
	if item.Gone || item.Into(&stored) != nil {
		return definer{}, false
	}
	o, _ := stored.outline()
	return definer{o.Row, o.Definitions}, len(o.Definitions) > 0
}

func nativeDefiner(item cluster.Item) (definer, bool) {
	var native kubernetesApply
	if item.Gone || item.Into(&native) != nil || !strings.Contains(native.Spec.YAML, manifest.CRDKind.Kind) {
		return definer{}, false
	}
	objects, _ := manifest.Read(item.Name, []byte(native.Spec.YAML))
	definitions := row.Spec{Objects: objects}.Definitions()
	return definer{native.resource(), definitions}, len(definitions) > 0
}

func (k kubernetesApply) resource() string {
	if name := k.Metadata.Annotations[resourceAnnotation]; name != "" {
		return name
	}
	return k.Metadata.Name
}

// Neighbours implements row.Others. A disabled resource counts too: its objects are its own to delete.
func (p *project) Neighbours(ctx context.Context) (plan.Neighbours, error) {
	return p.tilt.neighbours(ctx, func(other inventory.Inventory) bool { return other.Owner.Row != p.self })
}

// neighbours returns what Tilt's own resources declare, and the rows that stay.
func (a *api) neighbours(ctx context.Context, stays func(inventory.Inventory) bool) (plan.Neighbours, error) {
	neighbours := plan.Neighbours{Complete: true, Others: map[string][]manifest.Ref{}}
	declared, err := a.declared(ctx, allOutlines)
	if err != nil {
		return neighbours, err
	}
	neighbours.Rows = slices.DeleteFunc(declared, func(row inventory.Inventory) bool { return !stays(row) })
	natives, err := list[kubernetesApply](ctx, a, cluster.Query{Resource: applies})
	if err != nil {
		return neighbours, err
	}
	for _, native := range natives {
		objects, err := manifest.Read("resource "+native.resource(), []byte(native.Spec.YAML+"\n---\n"+native.Status.ResultYAML))
		if err != nil {
			return neighbours, err
		}
		neighbours.Others[native.resource()] = manifest.Qualify(row.Spec{Objects: objects}.Refs(), a.session.Namespace)
	}
	return neighbours, nil
}

// declared returns what the selected outlines ask for. After a failed load a row may have two.
func (a *api) declared(ctx context.Context, outlines cluster.Query) ([]inventory.Inventory, error) {
	stored, err := list[configMap](ctx, a, outlines)
	declared := make([]inventory.Inventory, len(stored))
	for i, one := range stored {
		o, undecodable := one.outline()
		declared[i], err = o.inventory(a.session), cmp.Or(err, undecodable)
	}
	return declared, err
}
