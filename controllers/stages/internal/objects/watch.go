package objects

import (
	"context"
	"errors"
	"sync"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// Handler receives what a watch sees, one call at a time. Objects are told apart by UID, so one that is replaced
// under the same name is deleted and then changed. One with the method Forbidden hears when the watch is refused.
type Handler interface {
	Changed(object *Packed)
	Deleted(uid types.UID)
	// Listed is called whenever a watch has started and the handler has heard of every object.
	Listed()
}

// Watch follows a resource in all namespaces until ctx ends. It logs failures to the logger in ctx.
func (c Client) Watch(ctx context.Context, resource Resource, handler Handler) {
	summarise := func(item cluster.Item) (*Packed, bool) {
		if item.Gone {
			return nil, false
		}
		return pack(resource, string(item.Raw)), true
	}
	d := &dispatcher{
		log:     logr.FromContextOrDiscard(ctx).WithValues("resource", resource.Plural),
		handler: handler,
		known:   map[types.UID]*Packed{},
	}
	d.mu.Lock()
	d.cache = cluster.WatchEvents(ctx, c.Cluster, cluster.Query{Resource: resource.Resource}, summarise, d.onEvent, d.onRestart)
	d.mu.Unlock()

	<-ctx.Done()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopped = true
}

// dispatcher tells a handler of the changes to a cache.
type dispatcher struct {
	log     logr.Logger
	handler Handler

	mu    sync.Mutex
	cache *cluster.Cache[*Packed]
	// known is what the handler last heard, to find the changes that a broken watch missed.
	known map[types.UID]*Packed
	// failure is the last one logged, until a watch starts again.
	failure string
	stopped bool
}

func (d *dispatcher) onEvent(item cluster.Item) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.stopped:
	case item.Gone:
		d.delete(item.UID)
	default:
		d.change(d.cache.Get(item.Namespace, item.Name).Item)
	}
}

// forbidden stands for every refusal, whose words differ between a list and a watch.
const forbidden = "forbidden"

func (d *dispatcher) onRestart() {
	d.mu.Lock()
	defer d.mu.Unlock()
	current, err := d.cache.Items()
	switch {
	case d.stopped, errors.Is(err, cluster.ErrSyncing):
	case err == nil:
		d.failure = ""
		d.replace(current)
	case apierrors.IsForbidden(err) && d.failure != forbidden:
		d.failure = forbidden
		d.log.Error(err, "Going on without a kind, until the right to list and watch it is granted")
		if optional, ok := d.handler.(interface{ Forbidden() }); ok {
			optional.Forbidden()
		}
	case !apierrors.IsForbidden(err) && err.Error() != d.failure:
		d.failure = err.Error()
		d.log.Error(err, "Failed to watch; trying again")
	}
}

func (d *dispatcher) replace(current []*Packed) {
	present := make(map[types.UID]bool, len(current))
	for _, object := range current {
		present[object.UID] = true
	}
	for uid := range d.known {
		if !present[uid] {
			d.delete(uid)
		}
	}
	for _, object := range current {
		if d.known[object.UID] != object {
			d.change(object)
		}
	}
	d.handler.Listed()
}

func (d *dispatcher) change(object *Packed) {
	d.known[object.UID] = object
	d.handler.Changed(object)
}

func (d *dispatcher) delete(uid types.UID) {
	delete(d.known, uid)
	d.handler.Deleted(uid)
}
