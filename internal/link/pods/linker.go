package pods

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
)

// Scope says which pods belong to a row.
type Scope struct {
	// Roots are the row's own objects.
	Roots sets.Set[types.UID]
	// Namespaces are searched for descendants of the roots, and for matches of the selectors.
	Namespaces sets.Set[string]
	// Everywhere widens the search for descendants, for a root that is cluster-scoped.
	Everywhere bool
}

// Linker keeps the pods of one row. It holds nothing of other pods, however many there are.
type Linker struct {
	ctx       context.Context // bounds the watches
	client    *cluster.Client
	selectors []labels.Set
	lineage   *lineage
	changed   func()

	// outdated is set when a pod that was passed over may belong after all.
	outdated atomic.Bool
	// confined is set once the user has been refused the pods of the whole cluster.
	confined bool
	search   *search
	last     []Pod
}

// search is one set of watches, for one scope.
type search struct {
	scope  Scope
	caches map[string]*cluster.Cache[Pod]
	// unsure holds the reason why some pod could not be placed.
	unsure atomic.Pointer[error]
}

// NewLinker returns a linker that calls changed whenever its answer may have changed, until ctx ends.
func NewLinker(ctx context.Context, client *cluster.Client, catalog *kinds.Catalog, selectors []labels.Set, changed func()) *Linker {
	l := &Linker{ctx: ctx, client: client, selectors: selectors, changed: changed}
	l.lineage = newLineage(ctx, client, catalog, l.searchAgain)
	return l
}

// Search sets the scope. It must be called before the other methods.
func (l *Linker) Search(scope Scope) {
	scope.Everywhere = scope.Everywhere && !l.confined
	if l.search == nil || !l.search.scope.equal(scope) {
		l.start(scope)
	}
}

// Pods returns the pods in scope, by namespace and name. With an error they are the last that were known.
func (l *Linker) Pods() ([]Pod, error) {
	if l.outdated.Swap(false) {
		l.start(l.search.scope)
	}
	var linked []Pod
	for namespace, cache := range l.search.caches {
		some, err := cache.Items()
		if apierrors.IsForbidden(err) && namespace == "" {
			l.confined = true
			l.Search(l.search.scope)
			return l.Pods()
		}
		if err != nil {
			return l.last, err
		}
		linked = append(linked, some...)
	}
	slices.SortFunc(linked, func(a, b Pod) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	l.last = linked
	if unsure := l.search.unsure.Load(); unsure != nil {
		return linked, *unsure
	}
	return linked, nil
}

// CatchUp waits until Pods knows of every pod that is Pending now. Watches keep no order among
// themselves, so an operator's "Ready" can overtake the pod that it created just before.
func (l *Linker) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for namespace, cache := range l.search.caches {
		newest := ""
		query := cluster.Query{Resource: cluster.Pods, Namespace: namespace, Fields: "status.phase=Pending", MetadataOnly: true}
		_, err := l.client.List(ctx, query, func(item cluster.Item) {
			if newest == "" || cluster.Older(newest, item.ResourceVersion) {
				newest = item.ResourceVersion
			}
		})
		if err == nil {
			err = cache.Reach(ctx, newest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Elsewhere returns the namespaces that have pods which the selectors match, as a hint. It is empty on any error.
func (l *Linker) Elsewhere(ctx context.Context) []string {
	namespaces := sets.New[string]()
	for _, selector := range l.selectors {
		query := cluster.Query{Resource: cluster.Pods, Labels: selector.String(), MetadataOnly: true}
		_, _ = l.client.List(ctx, query, func(item cluster.Item) { namespaces.Insert(item.Namespace) })
	}
	return sets.List(namespaces.Difference(l.search.scope.Namespaces))
}

func (l *Linker) searchAgain() {
	l.outdated.Store(true)
	l.changed()
}

func (l *Linker) start(scope Scope) {
	if l.search != nil {
		for _, cache := range l.search.caches {
			cache.Stop()
		}
	}
	s := &search{scope: scope, caches: map[string]*cluster.Cache[Pod]{}}
	l.search = s
	namespaces := scope.Namespaces
	if scope.Everywhere {
		namespaces = sets.New("")
	}
	for namespace := range namespaces {
		place := func(item cluster.Item) (Pod, bool) { return l.place(s, item, namespace) }
		s.caches[namespace] = cluster.Watch(l.ctx, l.client, cluster.Query{Resource: cluster.Pods, Namespace: namespace}, place, l.changed)
	}
}

func (l *Linker) place(s *search, item cluster.Item, watchIn string) (Pod, bool) {
	if item.Gone {
		return Pod{}, false
	}
	linked := s.scope.Namespaces.Has(item.Namespace) && slices.ContainsFunc(l.selectors, func(selector labels.Set) bool {
		return selector.AsSelectorPreValidated().Matches(labels.Set(item.Labels))
	})
	if linked {
		return summarise(item, true), true
	}
	linked, err := l.lineage.descends(l.ctx, item.Meta, s.scope.Roots, watchIn)
	if err != nil {
		err = fmt.Errorf("finding the owners of pod %s/%s: %w", item.Namespace, item.Name, err)
		if s.unsure.CompareAndSwap(nil, &err) {
			l.changed()
			time.AfterFunc(2*time.Second, l.searchAgain)
		}
	}
	if !linked {
		return Pod{}, false
	}
	return summarise(item, false), true
}

func (s Scope) equal(other Scope) bool {
	return s.Everywhere == other.Everywhere && s.Roots.Equal(other.Roots) && s.Namespaces.Equal(other.Namespaces)
}
