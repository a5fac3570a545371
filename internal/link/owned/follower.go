package owned

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// Scope says whose objects to follow, and where.
type Scope struct {
	// Roots are a row's custom resources.
	Roots      sets.Set[types.UID]
	Namespaces sets.Set[string]
	// Everywhere widens the search, for a root that is cluster-scoped.
	Everywhere bool
	// Custom holds the kinds to follow besides the workloads.
	Custom []kinds.Kind
}

// Found is what a scope holds. It is replaced whole, so a pointer tells whether it has changed.
type Found struct {
	Objects []Object
	// Err says why the workloads are not known. Nothing that the user may not watch is an error.
	Err error
	// Forbidden names the kinds that the user may not watch.
	Forbidden []string
	// Reading is set while a custom kind has yet to be listed.
	Reading bool
}

// Follower keeps what one row's custom resources own. Its methods are for one goroutine.
type Follower struct {
	index   *Index
	changed func()

	scope Scope
	// confined is set once the user has been refused the objects of the whole cluster.
	confined bool
	watches  map[key]*watch
	// found is nil after a change. held has the UIDs of its objects.
	found *Found
	held  sets.Set[types.UID]
	// last is returned again if nothing in it has changed.
	last *Found
}

// NewFollower returns one that calls changed whenever its answer may have changed.
func (x *Index) NewFollower(changed func()) *Follower { return &Follower{index: x, changed: changed} }

func (f *Follower) invalidate() {
	f.found = nil
	f.changed()
}

// Search sets the scope. An empty one lets go of all watches.
func (f *Follower) Search(scope Scope) {
	f.index.mu.Lock()
	defer f.index.mu.Unlock()
	f.search(scope)
}

func (f *Follower) search(scope Scope) {
	before := f.watches
	f.scope = scope
	f.found = nil
	f.watches = map[key]*watch{}
	namespaces := scope.Namespaces
	if scope.Everywhere && !f.confined {
		namespaces = sets.New("")
	}
	for namespace := range namespaces {
		for _, kind := range slices.Concat(Workloads, scope.Custom) {
			// A namespaced object cannot own a cluster-scoped one.
			if k := (key{kind.Resource, kind.CRD, namespace}); kind.Namespaced || namespace == "" {
				f.watches[k] = f.index.join(f, k, kind)
			}
		}
	}
	for k, w := range before {
		if f.watches[k] == nil {
			f.index.leave(f, w)
		}
	}
}

// Found makes no request.
func (f *Follower) Found() *Found {
	f.index.mu.Lock()
	defer f.index.mu.Unlock()
	if f.found != nil {
		return f.found
	}
	for _, w := range f.watches {
		if !f.confined && w.namespace == "" && manifest.BuiltIn(w.resource.Group) && apierrors.IsForbidden(w.objects.Get("", "").Err) {
			f.confined = true
			f.search(f.scope)
		}
	}
	f.found = &Found{}
	f.held = sets.New[types.UID]()
	for _, w := range f.watches {
		objects, err := w.objects.Items()
		switch {
		case apierrors.IsForbidden(err):
			f.found.Forbidden = append(f.found.Forbidden, w.resource.Plural)
		case manifest.BuiltIn(w.resource.Group):
			f.found.Err = cmp.Or(f.found.Err, err, w.unsure)
		case errors.Is(err, cluster.ErrSyncing):
			f.found.Reading = true
		}
		for _, object := range objects {
			if err == nil && f.scope.Roots.HasAny(object.Family[1:]...) {
				f.found.Objects = append(f.found.Objects, object)
				f.held.Insert(object.Family[0])
			}
		}
	}
	slices.SortFunc(f.found.Objects, func(a, b Object) int { return a.Ref.Compare(b.Ref) })
	slices.Sort(f.found.Forbidden)
	if reflect.DeepEqual(f.found, f.last) {
		f.found = f.last
	}
	f.last = f.found
	return f.found
}

// CatchUp waits until Found knows of each workload as it is now. Watches keep no order among
// themselves, so an operator's "Ready" can overtake the change that it made just before.
func (f *Follower) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var group errgroup.Group
	f.index.mu.Lock()
	for _, w := range f.watches {
		if cache := w.objects; manifest.BuiltIn(w.resource.Group) && cache.Get("", "").Err == nil {
			group.Go(func() error { return cache.CatchUp(ctx, w.query()) })
		}
	}
	f.index.mu.Unlock()
	err := group.Wait()
	// A cache takes in an event just before it hands that on.
	f.index.mu.Lock()
	defer f.index.mu.Unlock()
	f.found = nil
	return err
}
