package api

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// retryInterval is the pause after a request that Tilt has not answered.
const retryInterval = 250 * time.Millisecond

// watches holds those that a client has opened. None ends before the client does: if a watch is closed
// with an event on its way, the next write can lock that whole resource in Tilt's API server for good.
type watches struct {
	ctx context.Context // bounds the watches

	mu     sync.Mutex
	caches map[cacheKey]sharedCache
	// names has, for each watched resource, those who wait for an object of it.
	names map[cluster.Resource]map[string]*cluster.Broadcast
}

type cacheKey struct {
	query cluster.Query
	item  reflect.Type
}

type sharedCache struct {
	// cache is a *cluster.Cache of the key's item.
	cache   any
	changes *cluster.Broadcast
}

func newWatches(ctx context.Context) *watches {
	return &watches{ctx: ctx, caches: map[cacheKey]sharedCache{}, names: map[cluster.Resource]map[string]*cluster.Broadcast{}}
}

// Watch returns a cache of the objects that query selects, and calls changed until ctx ends. The cache is shared, and must not be stopped.
func Watch[T any](ctx context.Context, a *Client, query cluster.Query, changed func()) *cluster.Cache[T] {
	w := a.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	key := cacheKey{query, reflect.TypeFor[T]()}
	shared, running := w.caches[key]
	if running {
		shared.changes.Listen(ctx, changed)
		changed() // it has missed the first list
		return shared.cache.(*cluster.Cache[T])
	}
	changes := &cluster.Broadcast{}
	changes.Listen(ctx, changed)
	cache := cluster.Watch(w.ctx, a.Client, query, cluster.Decode[T], changes.Notify)
	w.caches[key] = sharedCache{cache, changes}
	return cache
}

// Await returns once the named object, or its absence, satisfies done. It reads the object afresh, since a shared watch may lag behind the caller's own write.
func Await[T any](ctx context.Context, a *Client, resource cluster.Resource, name string, done func(one T, exists bool) bool) error {
	ctx, stopListening := context.WithCancel(ctx)
	defer stopListening()
	changed := cluster.NewSignal()
	a.changesOf(resource, name).Listen(ctx, changed.Notify)
	for {
		var one T
		err := a.Get(ctx, resource, "", name, &one)
		answered := err == nil || apierrors.IsNotFound(err)
		if answered && done(one, err == nil) {
			return nil
		}
		if !answered && cluster.Pause(ctx, retryInterval) {
			continue
		}
		if !changed.Wait(ctx) {
			return ctx.Err()
		}
	}
}

// changesOf returns what is notified whenever an object may have changed.
func (a *Client) changesOf(resource cluster.Resource, name string) *cluster.Broadcast {
	w := a.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.names[resource] == nil {
		w.names[resource] = map[string]*cluster.Broadcast{}
		a.watchNames(resource, w.names[resource])
	}
	if w.names[resource][name] == nil {
		w.names[resource][name] = &cluster.Broadcast{}
	}
	return w.names[resource][name]
}

func (a *Client) watchNames(resource cluster.Resource, names map[string]*cluster.Broadcast) {
	w := a.watches
	keepNothing := func(cluster.Item) (struct{}, bool) { return struct{}{}, false }
	notifyOne := func(item cluster.Item) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if changes := names[item.Name]; changes != nil {
			changes.Notify()
		}
	}
	notifyAll := func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, changes := range names {
			changes.Notify()
		}
	}
	cluster.WatchEvents(w.ctx, a.Client, cluster.Query{Resource: resource, MetadataOnly: true}, keepNothing, notifyOne, notifyAll)
}

// StopWithTilt ends a command if Tilt was killed and so could not. Its watch selects nothing, so it is safe to close when the command ends.
func (a *Client) StopWithTilt(ctx context.Context, stop context.CancelCauseFunc) {
	changed := cluster.NewSignal()
	cache := Watch[struct{}](ctx, a, cluster.Query{Resource: Sessions, Fields: cluster.Named("none")}, changed.Notify)
	go func() {
		for changed.Wait(ctx) {
			if _, err := cache.Items(); errors.Is(err, syscall.ECONNREFUSED) {
				stop(errors.New("stops, since the Tilt that started it has gone"))
			}
		}
	}()
}
