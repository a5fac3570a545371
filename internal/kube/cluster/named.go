package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
)

// maxSingleWatches is the number of names up to which a watch for each is cheaper than
// one that also carries the unrelated objects of the namespace.
const maxSingleWatches = 24

// NamedCache holds a fixed set of objects of one resource and namespace.
type NamedCache[T any] struct {
	namespace string
	caches    map[string]*Cache[T]
}

// WatchNamed is Watch for the objects with the given names.
func WatchNamed[T any](ctx context.Context, client *Client, query Query, names []string, summarise func(Item) (T, bool), changed func()) *NamedCache[T] {
	wanted := sets.New(names...)
	onlyWanted := func(item Item) (summary T, keep bool) {
		if !wanted.Has(item.Name) {
			return summary, false
		}
		return summarise(item)
	}
	m := &NamedCache[T]{query.Namespace, map[string]*Cache[T]{}}
	var cache *Cache[T]
	for name := range wanted {
		if len(wanted) <= maxSingleWatches {
			query.Fields, cache = Named(name), nil
		}
		if cache == nil {
			cache = Watch(ctx, client, query, onlyWanted, changed)
		}
		m.caches[name] = cache
	}
	return m
}

// Get looks up one of the names.
func (m *NamedCache[T]) Get(name string) Lookup[T] { return m.caches[name].Get(m.namespace, name) }

// Stop ends the watches.
func (m *NamedCache[T]) Stop() {
	for _, cache := range m.caches {
		cache.Stop()
	}
}
