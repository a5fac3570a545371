// Package project tells a row what the rest of its Tiltfile declares.
package project

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

// AllOutlines selects the outline of every row.
var AllOutlines = cluster.Query{Resource: api.ConfigMaps, Labels: api.RoleLabel + "=" + load.RoleRow}

// Project answers the questions of rows about the rest of their Tiltfile.
type Project struct {
	tilt    *api.Client
	changes cluster.Broadcast
	// The watches start when a row first asks about a kind, and serve all rows from then on.
	definers func() []*cluster.Cache[definer]
	toggleOf func(resource string) *cluster.Cache[api.ConfigMap]
}

// New returns a project whose watches end with ctx.
func New(ctx context.Context, a *api.Client) *Project {
	p := &Project{tilt: a}
	p.definers = sync.OnceValue(func() []*cluster.Cache[definer] {
		return []*cluster.Cache[definer]{
			cluster.Watch(ctx, a.Client, AllOutlines, rowDefiner, p.changes.Notify),
			cluster.Watch(ctx, a.Client, cluster.Query{Resource: api.Applies}, nativeDefiner, p.changes.Notify),
		}
	})
	var mu sync.Mutex
	toggles := map[string]*cluster.Cache[api.ConfigMap]{}
	p.toggleOf = func(resource string) *cluster.Cache[api.ConfigMap] {
		mu.Lock()
		defer mu.Unlock()
		if toggles[resource] == nil {
			query := cluster.Query{Resource: api.ConfigMaps, Fields: cluster.Named(api.DisableName(resource))}
			toggles[resource] = api.Watch[api.ConfigMap](ctx, a, query, p.changes.Notify)
		}
		return toggles[resource]
	}
	return p
}

// SeenFrom returns the other rows, for one run of the row called self.
func (p *Project) SeenFrom(self string) row.Others { return &view{Project: p, self: self} }

type view struct {
	*Project
	self string
	// listening is the context of the caller that is told of changes. A row with images has a new one for each build.
	listening context.Context
}

// definer is a row, or one of Tilt's own resources, that holds CRDs.
type definer struct {
	name        string
	definitions []kinds.Definition
	webhooks    map[string][]manifest.Ref
}

// Provider implements row.Others.
func (p *view) Provider(ctx context.Context, kind kinds.Name, changed func()) (row.Provider, bool) {
	if changed != nil && p.listening != ctx {
		p.listening = ctx
		p.changes.Listen(ctx, changed)
	}
	var found []row.Provider
	for _, cache := range p.definers() {
		_ = cache.Reach(ctx, "") // without an answer, the log merely names no row
		definers, _ := cache.Items()
		for _, d := range definers {
			if i := slices.IndexFunc(d.definitions, func(one kinds.Definition) bool { return one.Defines(kind) }); i >= 0 && d.name != p.self {
				found = append(found, row.Provider{Row: d.name, Definition: d.definitions[i], Disabled: p.disabled(ctx, d.name), Webhooks: d.webhooks[d.definitions[i].Group]})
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

// IsComingUp implements row.Others.
func (p *view) IsComingUp(ctx context.Context, name string) bool {
	all, err := api.List[api.UIResource](ctx, p.tilt, cluster.Query{Resource: api.UIResources})
	return err == nil && api.ByName(all).IsComingUp(name, p.self)
}

func (p *Project) disabled(ctx context.Context, resource string) bool {
	toggle := p.toggleOf(resource)
	_ = toggle.Reach(ctx, "")
	return toggle.Get("", api.DisableName(resource)).Item.Disabled()
}

func rowDefiner(item cluster.Item) (definer, bool) {
	var stored api.ConfigMap
	if item.Gone || item.Into(&stored) != nil {
		return definer{}, false
	}
	o, _ := load.DecodeOutline(stored)
	return definer{o.Row, o.Definitions, o.Webhooks}, len(o.Definitions) > 0
}

func nativeDefiner(item cluster.Item) (definer, bool) {
	var native api.KubernetesApply
	if item.Gone || item.Into(&native) != nil || !strings.Contains(native.Spec.YAML, manifest.CRDKind.Kind) {
		return definer{}, false
	}
	objects, _ := manifest.Read(item.Name, []byte(native.Spec.YAML))
	spec := row.Spec{Objects: objects}
	found := definer{native.Resource(), spec.Definitions(), spec.Webhooks()}
	return found, len(found.definitions) > 0
}

// Neighbours implements row.Others. A disabled resource counts too: its objects are its own to delete.
func (p *view) Neighbours(ctx context.Context) (plan.Neighbours, error) {
	return Neighbours(ctx, p.tilt, func(other inventory.Inventory) bool { return other.Owner.Row != p.self })
}

// Neighbours returns what Tilt's own resources declare, and the rows that stay.
func Neighbours(ctx context.Context, a *api.Client, stays func(inventory.Inventory) bool) (plan.Neighbours, error) {
	neighbours := plan.Neighbours{Complete: true, Others: map[string][]manifest.Ref{}}
	declared, err := DeclaredRows(ctx, a, AllOutlines)
	if err != nil {
		return neighbours, err
	}
	neighbours.Rows = slices.DeleteFunc(declared, func(row inventory.Inventory) bool { return !stays(row) })
	natives, err := api.List[api.KubernetesApply](ctx, a, cluster.Query{Resource: api.Applies})
	if err != nil {
		return neighbours, err
	}
	for _, native := range natives {
		objects, err := manifest.Read("resource "+native.Resource(), []byte(native.Spec.YAML+"\n---\n"+native.Status.ResultYAML))
		if err != nil {
			return neighbours, err
		}
		neighbours.Others[native.Resource()] = manifest.Qualify(manifest.Refs(objects), a.Session.Namespace)
	}
	return neighbours, nil
}

// Rebuilds reports whether the Tiltfile has a row of that name with processes or images.
func Rebuilds(ctx context.Context, a *api.Client, name string) (bool, error) {
	stored, err := api.List[api.ConfigMap](ctx, a, OutlinesOf(name))
	return slices.ContainsFunc(stored, func(one api.ConfigMap) bool {
		o, _ := load.DecodeOutline(one)
		return o.Rebuilds
	}), err
}

// OutlinesOf selects those of one row.
func OutlinesOf(row string) cluster.Query {
	own := AllOutlines
	own.Labels += "," + api.RowLabel + "=" + api.RowID(row)
	return own
}

// DeclaredRows returns what the selected outlines ask for. After a failed load a row may have two.
func DeclaredRows(ctx context.Context, a *api.Client, outlines cluster.Query) ([]inventory.Inventory, error) {
	stored, err := api.List[api.ConfigMap](ctx, a, outlines)
	declared := make([]inventory.Inventory, len(stored))
	for i, one := range stored {
		o, undecodable := load.DecodeOutline(one)
		declared[i] = o.Inventory(a.Session)
		err = cmp.Or(err, undecodable)
	}
	return declared, err
}
