package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// ErrSyncing means that a cache is still reading the cluster, and that nothing is wrong.
var ErrSyncing = errors.New("reading the cluster")

// Cache keeps a summary of each object that a query selects, by watching.
//
// It stands in for an informer, which cannot say that its view has gone stale, and which
// holds a whole list in memory before it can drop what is not wanted. A watch that is cut or
// expires is replaced without an error, unless that takes more than a few seconds.
type Cache[T any] struct {
	client    *Client
	query     Query
	summarise func(Item) (T, bool)
	// onEvent is nil if changed is to hear of events too.
	onEvent func(Item)
	changed func()
	stop    context.CancelFunc
	stopped <-chan struct{}

	mu       sync.Mutex
	items    map[types.NamespacedName]T
	version  string
	err      error
	advanced chan struct{}
}

// Watch starts a cache. summarise returns what to keep of an item, or false to keep nothing; it
// also sees the last state of a deleted object. changed is called after every change and every new watch, and must not block.
func Watch[T any](ctx context.Context, client *Client, query Query, summarise func(Item) (T, bool), changed func()) *Cache[T] {
	return WatchEvents(ctx, client, query, summarise, nil, changed)
}

// Decode is the summarise of a cache that keeps each object as a T.
func Decode[T any](item Item) (object T, keep bool) {
	keep = !item.Gone && item.Into(&object) == nil
	return object, keep
}

// WatchEvents is Watch for a caller that follows single objects. onEvent gets each event once the cache has taken it in.
// restarted is called after each list, failure and new watch, when only the cache can tell what has changed.
func WatchEvents[T any](ctx context.Context, client *Client, query Query, summarise func(Item) (T, bool), onEvent func(Item), restarted func()) *Cache[T] {
	ctx, stop := context.WithCancel(ctx)
	c := &Cache[T]{
		client: client, query: query, summarise: summarise, onEvent: onEvent, changed: restarted, stop: stop, stopped: ctx.Done(),
		err: ErrSyncing, advanced: make(chan struct{}),
	}
	go newReflector(c).run(ctx)
	return c
}

// Stop ends the watch.
func (c *Cache[T]) Stop() { c.stop() }

// Items returns the summaries in no order. With an error they are only the last that were known.
func (c *Cache[T]) Items() ([]T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.items)), c.err
}

// Lookup is the answer of a cache about one object.
type Lookup[T any] struct {
	Item  T
	Found bool
	// Version is the resource version up to which the cache has seen every change.
	Version string
	// Err is set while the cache is out of date.
	Err error
}

// Len returns how many objects the cache holds.
func (c *Cache[T]) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.items)
}

// Get looks up one object.
func (c *Cache[T]) Get(namespace, name string) Lookup[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	item, found := c.items[types.NamespacedName{Namespace: namespace, Name: name}]
	return Lookup[T]{item, found, c.version, c.err}
}

// Reach waits until the cache has seen a resource version, or any if it is empty.
// It returns at once with the error of a cache that is failing, and with ErrSyncing if the cache is stopped short of the version.
func (c *Cache[T]) Reach(ctx context.Context, version string) error {
	for {
		c.mu.Lock()
		err, behind, advanced := c.err, Older(c.version, version), c.advanced
		c.mu.Unlock()
		if !errors.Is(err, ErrSyncing) && (err != nil || !behind) {
			return err
		}
		select {
		case <-advanced:
		case <-c.stopped:
			return cmp.Or(ctx.Err(), ErrSyncing)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// CatchUp waits until the cache has seen each object that a query, which is its own or a narrower one, selects now.
func (c *Cache[T]) CatchUp(ctx context.Context, query Query) error {
	newest := ""
	query.MetadataOnly = true
	_, err := c.client.List(ctx, query, func(item Item) {
		if newest == "" || Older(newest, item.ResourceVersion) {
			newest = item.ResourceVersion
		}
	})
	if err != nil {
		return err
	}
	return c.Reach(ctx, newest)
}

func (c *Cache[T]) replace(items map[types.NamespacedName]T, version string) {
	c.update(func() bool {
		c.items, c.version, c.err = items, version, nil
		return true
	})
}

// restart records that a watch has ended. With an error, no other has taken over, and the cache is out of date.
func (c *Cache[T]) restart(err error) {
	c.update(func() bool {
		c.err = err
		return true
	})
}

func (c *Cache[T]) record(item Item) {
	summary, keep := c.summarise(item)
	c.update(func() bool {
		c.version = item.ResourceVersion
		_, had := c.items[keyOf(item)]
		if keep {
			c.items[keyOf(item)] = summary
		} else {
			delete(c.items, keyOf(item))
		}
		return (keep || had) && c.onEvent == nil
	})
	if c.onEvent != nil {
		c.onEvent(item)
	}
}

func (c *Cache[T]) update(change func() (matters bool)) {
	c.mu.Lock()
	matters := change()
	close(c.advanced)
	c.advanced = make(chan struct{})
	c.mu.Unlock()
	if matters {
		c.changed()
	}
}

func keyOf(item Item) types.NamespacedName {
	return types.NamespacedName{Namespace: item.Namespace, Name: item.Name}
}
