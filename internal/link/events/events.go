// Package events tells each row of the Warning events about its objects and pods.
package events

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/kube/printable"
)

const (
	// maxRecent bounds the events that are kept for a row which has yet to learn of their objects.
	maxRecent = 100
	// lookBack is how long before a row's start an event may have last happened.
	lookBack   = time.Minute
	maxMessage = 400
)

// Warning is one event.
type Warning struct {
	About           manifest.Ref
	uid             types.UID
	Reason, Message string
	seen            time.Time
}

// Index watches the warnings of each namespace once, for any number of rows.
type Index struct {
	ctx    context.Context // bounds the watches
	client *cluster.Client

	// mu also guards the followers.
	mu      sync.Mutex
	watches map[string]*watch
}

type watch struct {
	cache     *cluster.Cache[struct{}]
	recent    []Warning
	followers sets.Set[*Follower]
}

// NewIndex returns one that watches nothing until a follower asks.
func NewIndex(ctx context.Context, client *cluster.Client) *Index {
	return &Index{ctx: ctx, client: client, watches: map[string]*watch{}}
}

func (x *Index) start(namespace string) *watch {
	w := &watch{followers: sets.New[*Follower]()}
	deliver := func(item cluster.Item) (struct{}, bool) {
		var event corev1.Event
		if !item.Gone && item.Into(&event) == nil {
			x.deliver(w, warningOf(&event))
		}
		return struct{}{}, false
	}
	restarted := func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		if !apierrors.IsForbidden(w.cache.Get("", "").Err) {
			return
		}
		// The rows go on without events, and at rest must not keep asking.
		w.cache.Stop()
		for f := range w.followers {
			f.changed()
		}
	}
	w.cache = cluster.Watch(x.ctx, x.client, cluster.Query{Resource: cluster.Events, Namespace: namespace, Fields: "type=Warning"}, deliver, restarted)
	return w
}

func warningOf(event *corev1.Event) Warning {
	about := event.InvolvedObject
	ref := manifest.Ref{Group: about.GroupVersionKind().Group, Kind: about.Kind, Namespace: about.Namespace, Name: about.Name}
	return Warning{ref, about.UID, printable.Line(event.Reason), fmt.Sprintf("%.*s", maxMessage, printable.Line(event.Message)), LastSeen(event)}
}

// LastSeen takes the latest of the fields in which the two event APIs keep the time.
func LastSeen(event *corev1.Event) time.Time {
	times := []time.Time{event.CreationTimestamp.Time, event.LastTimestamp.Time, event.EventTime.Time}
	if event.Series != nil {
		times = append(times, event.Series.LastObservedTime.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare).UTC()
}

func (x *Index) deliver(w *watch, warning Warning) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for f := range w.followers {
		f.offer(warning)
	}
	// A list comes in no order of time.
	at, _ := slices.BinarySearchFunc(w.recent, warning.seen.Add(time.Nanosecond), func(kept Warning, seen time.Time) int { return kept.seen.Compare(seen) })
	w.recent = slices.Insert(w.recent, at, warning)
	w.recent = slices.Delete(w.recent, 0, max(0, len(w.recent)-maxRecent))
}
