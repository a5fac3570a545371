package pods

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
)

// stalledAfter is how far behind a watch may be while its rows stay green.
const stalledAfter = time.Second

// Index watches the pods of each namespace once, for any number of rows. Of a pod that no row links, it holds only what could link it.
type Index struct {
	// Rewired is told of each owner that changes hands. Set it before the first search.
	Rewired func(owner types.UID)

	ctx     context.Context // bounds the watches
	client  *cluster.Client
	lineage *lineage

	// mu also guards the linkers.
	mu sync.Mutex
	// watches is by namespace, which is empty for all.
	watches map[string]*podWatch
}

type podWatch struct {
	namespace string
	linkers   map[*Linker]struct{}
	entries   *cluster.Cache[entry]
	// listing counts the caches that the watch has had, so that one which was replaced is not heard.
	listing int
	// placing is set from the start of an event until it has been delivered.
	placing bool
	// unsure is the reason why some pod could not be placed.
	unsure error
	// stalled is set while the search for one pod's owners holds up the events of the others.
	stalled error
}

// entry is what the index holds of a pod.
type entry struct {
	name    types.NamespacedName
	version string
	// family holds the UIDs of the pod and of all its ancestors.
	family []types.UID
	// labels is in the form of a selector, which takes a fraction of the room of a map.
	labels string
	// pod is nil if no row linked it when it last changed.
	pod *Pod
}

// NewIndex returns an index that watches nothing until a linker asks.
func NewIndex(ctx context.Context, client *cluster.Client, catalog *kinds.Catalog) *Index {
	x := &Index{Rewired: func(types.UID) {}, ctx: ctx, client: client, watches: map[string]*podWatch{}}
	x.lineage = newLineage(ctx, client, catalog, func(owner types.UID) {
		x.listAgain(owner)
		x.Rewired(owner)
	})
	return x
}

// Family returns the UIDs of any object and of its ancestors, the nearest first. watchIn is its namespace, or empty if all are watched.
func (x *Index) Family(object cluster.Meta, watchIn string) ([]types.UID, error) {
	return x.lineage.family(x.ctx, object, watchIn)
}

func (x *Index) join(l *Linker, namespace string) *podWatch {
	watch := x.watches[namespace]
	if watch == nil {
		watch = &podWatch{namespace: namespace, linkers: map[*Linker]struct{}{}}
		x.watches[namespace] = watch
		x.list(watch)
	}
	watch.linkers[l] = struct{}{}
	return watch
}

func (x *Index) leave(l *Linker, watch *podWatch) {
	delete(watch.linkers, l)
	if len(watch.linkers) == 0 {
		watch.entries.Stop()
		watch.listing++
		delete(x.watches, watch.namespace)
	}
}

// list gives a watch a fresh cache.
func (x *Index) list(watch *podWatch) {
	if watch.entries != nil {
		watch.entries.Stop()
	}
	watch.listing++
	watch.unsure, watch.stalled = nil, nil
	listing := watch.listing
	whileCurrent := func(do func()) {
		x.mu.Lock()
		defer x.mu.Unlock()
		if watch.listing == listing {
			do()
		}
	}
	place := func(item cluster.Item) (entry, bool) { return x.place(watch, item, whileCurrent) }
	onEvent := func(item cluster.Item) { whileCurrent(func() { watch.deliver(item) }) }
	onRestart := func() { whileCurrent(watch.invalidate) }
	watch.entries = cluster.WatchEvents(x.ctx, x.client, cluster.Query{Resource: cluster.Pods, Namespace: watch.namespace}, place, onEvent, onRestart)
	watch.invalidate()
}

// listAgain is for when an owner has changed hands, so that its pods may belong elsewhere.
func (x *Index) listAgain(owner types.UID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, watch := range x.watches {
		entries, err := watch.entries.Items()
		affected := slices.ContainsFunc(entries, func(placed entry) bool { return slices.Contains(placed.family, owner) })
		// A list or an event that is under way may have used the old answer.
		if affected || err != nil || watch.placing {
			x.list(watch)
		}
	}
}

func (x *Index) place(watch *podWatch, item cluster.Item, whileCurrent func(func())) (entry, bool) {
	if item.Gone {
		return entry{}, false
	}
	whileCurrent(func() { watch.placing = true })
	searching := true
	slow := time.AfterFunc(stalledAfter, func() {
		whileCurrent(func() {
			if searching {
				watch.stalled = fmt.Errorf("finding the owners of pod %s/%s: %w", item.Namespace, item.Name, cluster.ErrSyncing)
				watch.invalidate()
			}
		})
	})
	family, err := x.lineage.family(x.ctx, item.Meta, watch.namespace)
	slow.Stop()
	placed := entry{types.NamespacedName{Namespace: item.Namespace, Name: item.Name}, item.ResourceVersion, family, labels.Set(item.Labels).String(), nil}
	wanted := false
	whileCurrent(func() {
		searching = false
		if watch.stalled != nil {
			watch.stalled = nil
			watch.invalidate()
		}
		if err != nil && watch.unsure == nil {
			watch.unsure = fmt.Errorf("finding the owners of pod %s: %w", placed.name, err)
			watch.invalidate()
			time.AfterFunc(2*time.Second, func() { whileCurrent(func() { x.list(watch) }) })
		}
		for l := range watch.linkers {
			wanted = wanted || l.links(placed, item.Labels)
		}
	})
	if wanted {
		placed.pod = new(summarise(item, placed.family))
	}
	return placed, true
}

// deliver hands an event, which the cache has taken in, to the linkers that it concerns.
func (w *podWatch) deliver(item cluster.Item) {
	w.placing = false
	found := w.entries.Get(item.Namespace, item.Name)
	placed := found.Item
	for l := range w.linkers {
		if !found.Found || !l.links(placed, item.Labels) {
			l.drop(types.NamespacedName{Namespace: item.Namespace, Name: item.Name})
			continue
		}
		if placed.pod == nil {
			placed.pod = new(summarise(item, placed.family))
		}
		l.keep(*placed.pod)
	}
}

// invalidate has each linker read the cache afresh.
func (w *podWatch) invalidate() {
	for l := range w.linkers {
		l.stale = true
		l.changed()
	}
}
