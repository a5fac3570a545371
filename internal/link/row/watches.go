package row

import (
	"context"
	"slices"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/pods"
)

// watchKey holds the whole kind, so that a changed CRD starts a new watch, judged by its new schema.
type watchKey struct {
	kind      kinds.Kind
	namespace string
}

// watchList is all that a row has to watch. It is replaced whole, so a pointer tells whether it has changed.
type watchList struct {
	objects map[watchKey]*watchedObjects
	pods    pods.Scope
	// replicas is the most that any of the objects asks for.
	replicas demand
}

// watchedObjects are those of one kind and namespace.
type watchedObjects struct {
	kind  kinds.Kind
	names []string
	// positions holds the place in the row of each of names.
	positions []int
}

// watches runs a watchList.
type watches struct {
	list    *watchList
	running map[watchKey]*watch
}

type watch struct {
	*cluster.NamedCache[observation]
	*watchedObjects
	// restarts is the cache's count as of the last pass.
	restarts int
}

// watch starts and stops watches, to match list.
func (r *Row) watch(ctx context.Context, list *watchList) {
	running := map[watchKey]*watch{}
	for key, old := range r.watches.running {
		if wanted := list.objects[key]; wanted != nil && slices.Equal(wanted.positions, old.positions) {
			running[key] = old
		} else {
			old.Stop()
		}
	}
	for key, wanted := range list.objects {
		if running[key] == nil {
			query := cluster.Query{Resource: wanted.kind.Resource, Namespace: key.namespace}
			summarise := func(item cluster.Item) (observation, bool) { return observationOf(r.judge, wanted.kind, item), true }
			running[key] = &watch{NamedCache: cluster.WatchNamed(ctx, r.client, query, wanted.names, summarise, r.changed.Notify), watchedObjects: wanted}
		}
	}
	r.watches = watches{list, running}
	r.linker.Search(list.pods)
}

// lookUp returns what the watches show, and which of them have restarted since the last call.
func (w watches) lookUp() (objects map[int]objectLookup, restarted map[watchKey]bool) {
	objects = map[int]objectLookup{}
	restarted = map[watchKey]bool{}
	for key, running := range w.running {
		restarts := running.Restarts()
		restarted[key] = restarts != running.restarts
		running.restarts = restarts
		for i, name := range running.names {
			objects[running.positions[i]] = objectLookup{key, running.Get(name)}
		}
	}
	return objects, restarted
}
