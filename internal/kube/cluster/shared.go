package cluster

import (
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// SharedWatches keeps one watch for each resource and namespace, however many subscribers want objects of it.
// Of each object it holds only the resource version.
type SharedWatches struct {
	ctx    context.Context // bounds the watches
	client *Client

	mu      sync.Mutex
	watches map[sharedKey]*sharedWatch
}

type sharedKey struct {
	query Query
	// definition tells a kind from an earlier one of the same name.
	definition string
}

type sharedWatch struct {
	key      sharedKey
	versions *Cache[string]
	// subscribers holds those that want each name.
	subscribers map[string][]*Subscription
}

// NewSharedWatches returns a set that has none yet.
func NewSharedWatches(ctx context.Context, client *Client) *SharedWatches {
	return &SharedWatches{ctx: ctx, client: client, watches: map[sharedKey]*sharedWatch{}}
}

// Subscription collects the changes to some objects of one resource and namespace.
type Subscription struct {
	shared  *SharedWatches
	key     sharedKey
	changed func()

	// watches holds the one that serves each name.
	watches map[string]*sharedWatch
	pending map[string]Change
}

// Change is the latest news of an object.
type Change struct {
	// Item is the object, if the news is an event. Otherwise its watch has started, failed or resumed.
	Item *Item
	// Lookup has the object's resource version as its item.
	Lookup[string]
	// Restarted is set if a watch has ended since the last change.
	Restarted bool
}

// Subscribe asks for the objects with the given names. The first changes tell of them all. changed must not block.
func (s *SharedWatches) Subscribe(query Query, definition string, names []string, changed func()) *Subscription {
	query.ListMetadataOnly = true
	subscription := &Subscription{shared: s, key: sharedKey{query, definition}, changed: changed, watches: map[string]*sharedWatch{}, pending: map[string]Change{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if subscription.watches[name] == nil {
			subscription.join(name, subscription.key)
		}
	}
	return subscription
}

func (s *Subscription) join(name string, key sharedKey) {
	watch := s.shared.watches[key]
	if watch == nil {
		watch = s.shared.start(key)
	}
	watch.subscribers[name] = append(watch.subscribers[name], s)
	s.watches[name] = watch
	s.pending[name] = Change{}
}

func (s *Subscription) leave(name string) {
	watch := s.watches[name]
	watch.subscribers[name] = slices.DeleteFunc(watch.subscribers[name], func(other *Subscription) bool { return other == s })
	if len(watch.subscribers[name]) == 0 {
		delete(watch.subscribers, name)
	}
	if len(watch.subscribers) == 0 {
		watch.versions.Stop()
		delete(s.shared.watches, watch.key)
	}
	delete(s.watches, name)
}

func (s *SharedWatches) start(key sharedKey) *sharedWatch {
	watch := &sharedWatch{key: key, subscribers: map[string][]*Subscription{}}
	version := func(item Item) (string, bool) { return item.ResourceVersion, !item.Gone }
	onEvent := func(item Item) {
		// The address of a cluster-scoped kind that has become namespaced still answers, with every namespace.
		if item.Namespace != key.query.Namespace {
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, subscription := range watch.subscribers[item.Name] {
			subscription.pending[item.Name] = Change{Item: &item, Restarted: subscription.pending[item.Name].Restarted}
			subscription.changed()
		}
	}
	onRestart := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for name, subscriptions := range watch.subscribers {
			for _, subscription := range subscriptions {
				subscription.pending[name] = Change{Item: subscription.pending[name].Item, Restarted: true}
				subscription.changed()
			}
		}
	}
	watch.versions = WatchEvents(s.ctx, s.client, key.query, version, onEvent, onRestart)
	s.watches[key] = watch
	return watch
}

// Changes returns, by name, what has happened since the last call.
func (s *Subscription) Changes() map[string]Change {
	s.shared.mu.Lock()
	defer s.shared.mu.Unlock()
	changes := s.pending
	s.pending = map[string]Change{}
	for name, change := range changes {
		watch := s.watches[name]
		change.Lookup = watch.versions.Get(s.key.query.Namespace, name)
		// A role may grant single objects by name, and then only a watch for each name is allowed.
		if apierrors.IsForbidden(change.Err) && watch.key == s.key {
			named := s.key
			named.query.Fields = Named(name)
			s.leave(name)
			s.join(name, named)
			s.changed()
			change.Err = ErrSyncing
		}
		changes[name] = change
	}
	return changes
}

// Repeat has the next changes tell of an object again.
func (s *Subscription) Repeat(name string) {
	s.shared.mu.Lock()
	defer s.shared.mu.Unlock()
	if _, pending := s.pending[name]; !pending && s.watches[name] != nil {
		s.pending[name] = Change{}
		s.changed()
	}
}

// Stop ends the subscription, and the watches that nobody else needs.
func (s *Subscription) Stop() {
	s.shared.mu.Lock()
	defer s.shared.mu.Unlock()
	for name := range s.watches {
		s.leave(name)
	}
	clear(s.pending)
}
