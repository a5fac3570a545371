package row

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/events"
	"github.com/crdlink/crdlink/internal/link/owned"
	"github.com/crdlink/crdlink/internal/link/pods"
)

// Shared holds the watches that any number of rows have in common.
type Shared struct {
	// Catalog is for forks.
	Catalog *kinds.Catalog
	objects *cluster.SharedWatches
	pods    *pods.Index
	owned   *owned.Index
	events  *events.Index
}

// NewShared watches nothing until a row asks, and nothing once ctx has ended.
func NewShared(ctx context.Context, client *cluster.Client) *Shared {
	catalog := kinds.NewCatalog(ctx, client, func() {})
	podIndex := pods.NewIndex(ctx, client, catalog)
	return &Shared{catalog, cluster.NewSharedWatches(ctx, client), podIndex, owned.NewIndex(ctx, client, podIndex), events.NewIndex(ctx, client)}
}

// watches runs a watchList.
type watches struct {
	list    *watchList
	running map[watchKey]*cluster.Subscription
	// related holds the custom kinds that are followed for causes.
	related []kinds.Kind
}

// watch subscribes and unsubscribes, to match list.
func (r *Row) watch(list *watchList) {
	before := r.watches
	r.watches = watches{list: list, running: map[watchKey]*cluster.Subscription{}}
	for key, positions := range list.objects {
		if old := before.running[key]; old != nil && !r.awaitsConfirmation(positions) && maps.EqualFunc(positions, before.list.objects[key], slices.Equal) {
			r.watches.running[key] = old
			continue
		}
		query := cluster.Query{Resource: key.kind.Resource, Namespace: key.namespace}
		definition := fmt.Sprint(key.kind.CRD, " ", key.kind.Generation)
		r.watches.running[key] = r.Shared.objects.Subscribe(query, definition, slices.Collect(maps.Keys(positions)), r.changed.Notify)
	}
	for key, old := range before.running {
		if r.watches.running[key] != old {
			old.Stop()
		}
	}
	r.linker.Search(list.pods)
	r.followOwned(before.related)
}

func (r *Row) followOwned(related []kinds.Kind) {
	r.watches.related = related
	scope := r.watches.list.owned
	scope.Custom = related
	r.owned.Search(scope)
}

// awaitsConfirmation reports whether an object needs news that a running subscription would not bring by itself.
func (r *Row) awaitsConfirmation(positions map[string][]int) bool {
	for _, same := range positions {
		if errors.Is(r.memory.objects[same[0]].seen.Err, cluster.ErrSyncing) {
			return true
		}
	}
	return false
}
