package row

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/pods"
)

// Shared holds the watches that any number of rows have in common.
type Shared struct {
	// Catalog is for forks.
	Catalog *kinds.Catalog
	objects *cluster.SharedWatches
	pods    *pods.Index
}

// NewShared watches nothing until a row asks, and nothing once ctx has ended.
func NewShared(ctx context.Context, client *cluster.Client) *Shared {
	catalog := kinds.NewCatalog(ctx, client, func() {})
	return &Shared{catalog, cluster.NewSharedWatches(ctx, client), pods.NewIndex(ctx, client, catalog)}
}

// watchKey holds the whole kind, so that a changed CRD starts a new watch, judged by its new schema.
type watchKey struct {
	kind      kinds.Kind
	namespace string
}

// watchList is all that a row has to watch. It is replaced whole, so a pointer tells whether it has changed.
type watchList struct {
	// objects holds, by name, the positions of the objects of each kind and namespace.
	objects map[watchKey]map[string][]int
	// kinds has each with its schema, which a key may leave out.
	kinds map[watchKey]kinds.Kind
	pods  pods.Scope
	// roots holds the positions of the objects that exist, and unawaited those whose pods do not count.
	roots     map[types.UID]int
	unawaited sets.Set[types.UID]
	// replicas is the most that any of the objects asks for.
	replicas demand
}

// watches runs a watchList.
type watches struct {
	list    *watchList
	running map[watchKey]*cluster.Subscription
}

// watch subscribes and unsubscribes, to match list.
func (r *Row) watch(list *watchList) {
	before := r.watches
	r.watches = watches{list, map[watchKey]*cluster.Subscription{}}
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
