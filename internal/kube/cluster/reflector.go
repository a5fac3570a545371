package cluster

import (
	"context"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// watchInterval is the least time from one watch to the next, once they keep ending early.
	watchInterval = time.Second
	// A watch that ends within instantWatch, and brings nothing, may have had no chance to. After
	// maxInstantWatches of them in a row, only a list can tell that nothing was missed.
	instantWatch      = 20 * time.Millisecond
	maxInstantWatches = 4
)

// reflector lists and watches for a cache.
type reflector[T any] struct {
	cache *Cache[T]
	gap   *outage
	// resumable is set while a watch can go on from the cache's version.
	resumable bool
	// These count what has happened several times in a row.
	failures, shortWatches, instantWatches int
}

func newReflector[T any](cache *Cache[T]) *reflector[T] {
	return &reflector[T]{cache: cache, gap: &outage{timeout: cache.client.timeouts.reconnect, report: cache.restart}}
}

func (r *reflector[T]) run(ctx context.Context) {
	defer r.gap.end()
	for {
		version := r.cache.Get("", "").Version
		lasted, err := r.listAndWatch(ctx)
		if ctx.Err() != nil {
			return
		}
		if isExpired(err) || r.cache.client.WatchesFromNow {
			r.resumable = false
		}
		if lasted == 0 || !isTransient(err) {
			if !Pause(ctx, r.failed(err)) {
				return
			}
			continue
		}
		if !Pause(ctx, r.ended(lasted, version)) {
			return
		}
		r.gap.begin(errNoAnswer)
	}
}

// failed takes an attempt that brought no watch, or whose watch was refused, and returns the pause before the next.
func (r *reflector[T]) failed(err error) time.Duration {
	if r.gap.fail(err) {
		// The server that comes back may have other data, in which the old version means nothing.
		r.resumable = false
	}
	longest := 2 * time.Second
	if apierrors.IsForbidden(err) {
		longest = 30 * time.Second
	}
	r.failures++
	return Backoff(r.failures-1, 20*time.Millisecond, longest)
}

// ended takes a watch that came to a routine end, and returns the pause before the next. from is the version before it.
func (r *reflector[T]) ended(lasted time.Duration, from string) time.Duration {
	r.failures = 0
	r.instantWatches++
	if lasted >= instantWatch || r.cache.Get("", "").Version != from {
		r.instantWatches = 0
	}
	if r.instantWatches == maxInstantWatches {
		r.resumable, r.instantWatches = false, 0
	}
	r.shortWatches++
	if lasted >= watchInterval {
		r.shortWatches = 0
	}
	return Backoff(r.shortWatches, 10*time.Millisecond, watchInterval) - lasted
}

// listAndWatch follows one watch to its end. It returns how long that was open, which is zero if it never was.
func (r *reflector[T]) listAndWatch(ctx context.Context) (time.Duration, error) {
	ctx, closeStream := context.WithCancel(ctx)
	defer closeStream()
	connect := r.list
	if r.resumable {
		connect = r.resume
	}
	stream, err := connect(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { _ = stream.Close() }()
	r.resumable = true
	opened := time.Now()
	err = r.follow(stream)
	lasted := max(time.Since(opened), time.Nanosecond)
	if lasted >= watchInterval {
		r.failures = 0
	}
	return lasted, err
}

func (r *reflector[T]) resume(ctx context.Context) (io.ReadCloser, error) {
	stream, err := r.open(ctx, r.cache.Get("", "").Version)
	if err != nil {
		return nil, err
	}
	if r.gap.endIfUnreported() {
		r.cache.restart(nil)
		return stream, nil
	}
	// Nothing marks the end of the events that were missed, so only a list can make the cache current again.
	_ = stream.Close()
	return r.list(ctx)
}

// list fills the cache anew, and returns the watch that goes on from there.
func (r *reflector[T]) list(ctx context.Context) (stream io.ReadCloser, err error) {
	m := r.cache
	if m.client.WatchesFromNow {
		stream, err = r.open(ctx, "")
		if err != nil {
			return nil, err
		}
	}
	items := map[types.NamespacedName]T{}
	version, err := m.client.List(ctx, m.query, func(item Item) {
		r.gap.explain(ErrSyncing) // a long list is no outage
		if summary, keep := m.summarise(item); keep {
			items[keyOf(item)] = summary
		}
	})
	if err == nil && stream == nil {
		stream, err = r.open(ctx, version)
	}
	if err != nil {
		return nil, err
	}
	// The list counts only from here: without a watch, nothing would keep it true.
	r.gap.end()
	m.replace(items, version)
	return stream, nil
}

func (r *reflector[T]) open(ctx context.Context, version string) (io.ReadCloser, error) {
	request := r.cache.client.query(r.cache.query, "PartialObjectMetadata")
	return request.Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", version).Stream(ctx)
}

func (r *reflector[T]) follow(stream io.Reader) error {
	m := r.cache
	events := newEventReader(stream)
	for {
		kind, item, err := events.next()
		if err != nil {
			return err
		}
		switch kind {
		case watch.Error:
			var status metav1.Status
			if err := item.Into(&status); err != nil {
				return err
			}
			return &apierrors.StatusError{ErrStatus: status}
		case watch.Bookmark:
			m.update(func() bool { m.version = item.ResourceVersion; return false })
		case watch.Added, watch.Modified, watch.Deleted:
			item.Gone = kind == watch.Deleted
			m.record(item)
		default:
			// Some proxies write their own error into the stream as they cut it.
			return io.ErrUnexpectedEOF
		}
	}
}
