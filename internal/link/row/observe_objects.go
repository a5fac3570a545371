package row

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// observeObjects returns, by position, the objects of which there is news. It judges them in the row's
// own goroutines, so that a slow expression holds up no shared watch.
func (r *Row) observeObjects(ctx context.Context) map[int]objectLookup {
	var mu sync.Mutex
	lookups := map[int]objectLookup{}
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for key, subscription := range r.watches.running {
		for name, change := range subscription.Changes() {
			positions := r.watches.list.objects[key][name]
			group.Go(func() error {
				o := &r.memory.objects[positions[0]]
				lookup, unread := r.lookUpObject(ctx, o, key, change)
				rewound := lookup.Err == nil && cluster.Older(lookup.Version, o.latest(key).version)
				if unread {
					time.AfterFunc(time.Second, func() { subscription.Repeat(name) })
				}
				// For a user who may not watch CRDs, this is the only sign that one was replaced.
				missing := lookup.Err != nil || !lookup.Found || lookup.Item.gone
				if change.Restarted && missing && key.kind.CRD == "" && !manifest.BuiltIn(key.kind.Group) {
					r.catalog.Forget(key.kind.Group)
				}
				mu.Lock()
				defer mu.Unlock()
				for _, i := range positions {
					lookups[i] = objectLookup{key, lookup, rewound}
				}
				return nil
			})
		}
	}
	_ = group.Wait()
	return lookups
}

// lookUpObject reads the object only if its watch knows of a version that the row has not seen. unread is set if that fails.
func (r *Row) lookUpObject(ctx context.Context, o *object, key watchKey, change cluster.Change) (_ cluster.Lookup[observation], unread bool) {
	kind := r.watches.list.kinds[key]
	known := o.latest(key)
	if event := change.Item; event != nil && !cluster.Older(event.ResourceVersion, known.version) {
		known = observationOf(o.judge, kind, *event)
	}
	lookup, outdated := weigh(known, change)
	if !outdated {
		return lookup, false
	}
	var item cluster.Item
	err := r.client.Get(ctx, kind.Resource, key.namespace, o.ref.Name, &item)
	switch {
	case apierrors.IsNotFound(err):
		return cluster.Lookup[observation]{Version: change.Version}, false
	case err != nil:
		lookup.Err = err
		return lookup, true
	}
	return cluster.Lookup[observation]{Item: observationOf(o.judge, kind, item), Found: true, Version: item.ResourceVersion}, false
}

// latest returns the newest version of an object that the row has judged as the watch with that key would.
func (o *object) latest(key watchKey) observation {
	var latest observation
	if o.seen.key == key && o.seen.Found {
		latest = o.seen.Item
	}
	if o.applied != nil && o.applied.key == key && (latest.version == "" || cluster.Older(latest.version, o.applied.version)) {
		latest = o.applied.observation
	}
	return latest
}

// weigh holds the version that the row knows against the one that its watch does.
func weigh(known observation, change cluster.Change) (lookup cluster.Lookup[observation], outdated bool) {
	lookup = cluster.Lookup[observation]{Item: known, Found: known.version != "", Version: known.version, Err: change.Err}
	switch {
	case change.Err != nil:
	case change.Item != nil && !change.Restarted: // any later version comes as an event too
	case change.Restarted && cluster.Older(change.Version, known.version):
		outdated = true // only a read tells a watch that lags from a cluster that was restored
	case change.Found:
		watched := change.Lookup.Item
		outdated = watched != known.version && !cluster.Older(watched, known.version)
	case !known.gone && !cluster.Older(change.Version, known.version):
		lookup = cluster.Lookup[observation]{Version: change.Version}
	}
	return lookup, outdated
}
