package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// ErrSyncing means that a mirror is still reading the cluster, and that nothing is wrong.
var ErrSyncing = errors.New("reading the cluster")

// Mirror keeps a summary of each object that a query selects, by watching.
//
// It stands in for an informer, which cannot say that its view has gone stale, and which
// holds a whole list in memory before it can drop what is not wanted.
type Mirror[T any] struct {
	client    *Client
	query     Query
	summarise func(Item) (T, bool)
	changed   func()
	stop      context.CancelFunc

	mu       sync.Mutex
	items    map[types.NamespacedName]T
	version  string
	err      error
	advanced chan struct{}
}

// Watch starts a mirror. summarise returns what to keep of an item, or false to keep nothing; it
// also sees the last state of a deleted object. changed is called after every change, and must not block.
func Watch[T any](ctx context.Context, client *Client, query Query, summarise func(Item) (T, bool), changed func()) *Mirror[T] {
	ctx, stop := context.WithCancel(ctx)
	m := &Mirror[T]{
		client: client, query: query, summarise: summarise, changed: changed, stop: stop,
		err: ErrSyncing, advanced: make(chan struct{}),
	}
	go m.run(ctx)
	return m
}

// Stop ends the watch.
func (m *Mirror[T]) Stop() { m.stop() }

// Items returns the summaries in no order. With an error they are only the last that were known.
func (m *Mirror[T]) Items() ([]T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.items)), m.err
}

// Lookup is the answer of a mirror about one object.
type Lookup[T any] struct {
	Item  T
	Found bool
	// Version is the resource version up to which the mirror has seen every change.
	Version string
	// Err is set while the mirror is out of date.
	Err error
}

// Get looks up one object.
func (m *Mirror[T]) Get(namespace, name string) Lookup[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	item, found := m.items[types.NamespacedName{Namespace: namespace, Name: name}]
	return Lookup[T]{item, found, m.version, m.err}
}

// Reach waits until the mirror has seen a resource version, or any if it is empty.
// It returns at once with the error of a mirror that is failing.
func (m *Mirror[T]) Reach(ctx context.Context, version string) error {
	for {
		m.mu.Lock()
		err, behind, advanced := m.err, Older(m.version, version), m.advanced
		m.mu.Unlock()
		if !errors.Is(err, ErrSyncing) && (err != nil || !behind) {
			return err
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (m *Mirror[T]) run(ctx context.Context) {
	for failures := 0; ; failures++ {
		started := time.Now()
		err := m.listAndWatch(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > time.Second {
			failures = 0
		}
		// An expired watch, and a kind whose storage is just starting, are routine unless they go on.
		if failures < 6 && (apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.IsTooManyRequests(err)) {
			err = ErrSyncing
		}
		m.update(func() bool { m.err = err; return true })
		longest := 2 * time.Second
		if apierrors.IsForbidden(err) {
			longest = 30 * time.Second
		}
		if !Pause(ctx, Backoff(failures, 20*time.Millisecond, longest)) {
			return
		}
	}
}

func (m *Mirror[T]) listAndWatch(ctx context.Context) error {
	ctx, closeStreams := context.WithCancel(ctx)
	defer closeStreams()
	var stream io.ReadCloser
	var err error
	if m.client.WatchesFromNow {
		if stream, err = m.open(ctx, ""); err != nil {
			return err
		}
	}
	items := map[types.NamespacedName]T{}
	version, err := m.client.List(ctx, m.query, func(item Item) {
		if summary, keep := m.summarise(item); keep {
			items[keyOf(item)] = summary
		}
	})
	if err == nil && stream == nil {
		stream, err = m.open(ctx, version)
	}
	if err != nil {
		return err
	}
	// The list counts only from here: without a watch, nothing would keep it true.
	m.update(func() bool { m.items, m.version, m.err = items, version, nil; return true })
	for {
		opened := time.Now()
		err := m.follow(stream)
		_ = stream.Close()
		if !errors.Is(err, io.EOF) {
			return err
		}
		if m.client.WatchesFromNow || time.Since(opened) < time.Second {
			return ErrSyncing
		}
		if stream, err = m.open(ctx, m.Get("", "").Version); err != nil {
			return err
		}
	}
}

func (m *Mirror[T]) open(ctx context.Context, version string) (io.ReadCloser, error) {
	request := m.client.query(m.query, "PartialObjectMetadata")
	return request.Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", version).Stream(ctx)
}

func (m *Mirror[T]) follow(stream io.Reader) error {
	decoder := json.NewDecoder(stream)
	for {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object Item            `json:"object"`
		}
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		item := event.Object
		switch event.Type {
		case watch.Error:
			var status metav1.Status
			if err := item.Into(&status); err != nil {
				return err
			}
			return &apierrors.StatusError{ErrStatus: status}
		case watch.Bookmark:
			m.update(func() bool { m.version = item.ResourceVersion; return false })
		default:
			item.Gone = event.Type == watch.Deleted
			m.record(item)
		}
	}
}

func (m *Mirror[T]) record(item Item) {
	summary, keep := m.summarise(item)
	m.update(func() bool {
		m.version = item.ResourceVersion
		_, had := m.items[keyOf(item)]
		if keep {
			m.items[keyOf(item)] = summary
		} else {
			delete(m.items, keyOf(item))
		}
		return keep || had
	})
}

func (m *Mirror[T]) update(change func() (matters bool)) {
	m.mu.Lock()
	matters := change()
	close(m.advanced)
	m.advanced = make(chan struct{})
	m.mu.Unlock()
	if matters {
		m.changed()
	}
}

func keyOf(item Item) types.NamespacedName {
	return types.NamespacedName{Namespace: item.Namespace, Name: item.Name}
}
