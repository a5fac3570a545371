package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
)

// maxSingleWatches is the number of names up to which a watch for each is cheaper than
// one that also carries the unrelated objects of the namespace.
const maxSingleWatches = 24

// NamedMirror mirrors a fixed set of objects of one resource and namespace.
type NamedMirror[T any] struct {
	namespace string
	mirrors   map[string]*Mirror[T]
}

// WatchNamed is Watch for the objects with the given names.
func WatchNamed[T any](ctx context.Context, client *Client, query Query, names []string, summarise func(Item) (T, bool), changed func()) *NamedMirror[T] {
	wanted := sets.New(names...)
	onlyWanted := func(item Item) (summary T, keep bool) {
		if !wanted.Has(item.Name) {
			return summary, false
		}
		return summarise(item)
	}
	m := &NamedMirror[T]{query.Namespace, map[string]*Mirror[T]{}}
	var mirror *Mirror[T]
	for name := range wanted {
		if len(wanted) <= maxSingleWatches {
			query.Fields, mirror = Named(name), nil
		}
		if mirror == nil {
			mirror = Watch(ctx, client, query, onlyWanted, changed)
		}
		m.mirrors[name] = mirror
	}
	return m
}

// Get looks up one of the names.
func (m *NamedMirror[T]) Get(name string) Lookup[T] { return m.mirrors[name].Get(m.namespace, name) }

// Restarts returns a number that grows whenever a watch fails or is replaced. The resource itself may have changed by then.
func (m *NamedMirror[T]) Restarts() int {
	restarts := 0
	for _, mirror := range m.mirrors {
		mirror.mu.Lock()
		restarts += mirror.restarts
		mirror.mu.Unlock()
	}
	return restarts
}

// Stop ends the watches.
func (m *NamedMirror[T]) Stop() {
	for _, mirror := range m.mirrors {
		mirror.Stop()
	}
}
