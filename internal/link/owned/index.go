package owned

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/pods"
)

// Index watches each kind in each namespace once, for any number of rows. It holds only objects that have an owner.
type Index struct {
	ctx    context.Context // bounds the watches
	client *cluster.Client
	pods   *pods.Index

	// mu also guards the followers.
	mu      sync.Mutex
	watches map[key]*watch
}

type key struct {
	resource cluster.Resource
	// crd tells a kind from an earlier one of the same name.
	crd       types.UID
	namespace string
}

type watch struct {
	key
	kind      kinds.Kind
	objects   *cluster.Cache[Object]
	followers sets.Set[*Follower]
	// unsure is the reason why the owners of some object are not known.
	unsure error
}

// NewIndex shares the pods' knowledge of who owns whom.
func NewIndex(ctx context.Context, client *cluster.Client, podIndex *pods.Index) *Index {
	x := &Index{ctx: ctx, client: client, pods: podIndex, watches: map[key]*watch{}}
	podIndex.Rewired = x.listAgain
	return x
}

func (x *Index) join(f *Follower, k key, kind kinds.Kind) *watch {
	w := x.watches[k]
	if w == nil {
		w = &watch{key: k, kind: kind, followers: sets.New[*Follower]()}
		x.watches[k] = w
		x.list(w)
	}
	w.followers.Insert(f)
	return w
}

func (x *Index) leave(f *Follower, w *watch) {
	w.followers.Delete(f)
	if len(w.followers) == 0 {
		w.objects.Stop()
		delete(x.watches, w.key)
	}
}

func (x *Index) list(w *watch) {
	place := func(item cluster.Item) (Object, bool) {
		if !isCandidate(item) {
			return Object{}, false
		}
		object, counts := summarise(&w.kind, item)
		var err error
		object.Family, err = x.pods.Family(item.Meta, w.namespace)
		if err != nil {
			x.doubt(w, fmt.Errorf("finding the owners of %s: %w", object.Ref, err))
		}
		return object, counts
	}
	onEvent := func(item cluster.Item) {
		x.mu.Lock()
		defer x.mu.Unlock()
		family := w.objects.Get(item.Namespace, item.Name).Item.Family
		for f := range w.followers {
			if f.held.Has(item.UID) || f.scope.Roots.HasAny(family...) {
				f.invalidate()
			}
		}
	}
	onRestart := func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		// The row goes on without it, and at rest must not keep asking.
		if apierrors.IsForbidden(w.objects.Get("", "").Err) {
			w.objects.Stop()
		}
		w.invalidate()
	}
	w.unsure = nil
	w.objects = cluster.WatchEvents(x.ctx, x.client, w.query(), place, onEvent, onRestart)
}

func (w *watch) query() cluster.Query {
	return cluster.Query{Resource: w.resource, Namespace: w.namespace}
}

func (w *watch) invalidate() {
	for f := range w.followers {
		f.invalidate()
	}
}

// listAgain is for when an owner has changed hands, so that what it owns may belong elsewhere.
func (x *Index) listAgain(owner types.UID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, w := range x.watches {
		objects, err := w.objects.Items()
		// A list that is under way may have used the old answer.
		if errors.Is(err, cluster.ErrSyncing) || slices.ContainsFunc(objects, func(o Object) bool { return slices.Contains(o.Family[1:], owner) }) {
			x.restart(w)
		}
	}
}

func (x *Index) restart(w *watch) {
	w.objects.Stop()
	x.list(w)
	w.invalidate()
}

// doubt keeps the watch's rows from green until a later list has placed every object.
func (x *Index) doubt(w *watch, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if w.unsure != nil {
		return
	}
	w.unsure = err
	w.invalidate()
	time.AfterFunc(2*time.Second, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.watches[w.key] == w {
			x.restart(w)
		}
	})
}
