package pods

import (
	"context"
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
)

// lineage knows who owns the objects that stand between a row and its pods. It watches the
// metadata of each kind that it meets there, because an owner can be adopted at any time.
type lineage struct {
	ctx     context.Context // bounds the watches
	client  *cluster.Client
	catalog *kinds.Catalog
	// rewired is called when an answer that was given may no longer hold.
	rewired func(owner types.UID)

	mu     sync.Mutex
	owners map[types.UID][]metav1.OwnerReference
	// revisions holds the number of each ReplicaSet.
	revisions map[types.UID]int64
	caches    map[cluster.Query]*cluster.Cache[struct{}]
}

func newLineage(ctx context.Context, client *cluster.Client, catalog *kinds.Catalog, rewired func(owner types.UID)) *lineage {
	return &lineage{
		ctx: ctx, client: client, catalog: catalog, rewired: rewired,
		owners: map[types.UID][]metav1.OwnerReference{}, revisions: map[types.UID]int64{}, caches: map[cluster.Query]*cluster.Cache[struct{}]{},
	}
}

// family returns the UIDs of an object and of its ancestors. watchIn is the namespace in which its owners' kinds are watched: the object's own, or all.
func (l *lineage) family(ctx context.Context, object cluster.Meta, watchIn string) ([]types.UID, error) {
	family := []types.UID{object.UID}
	var unsure error
	for queue := slices.Clone(object.Owners); len(queue) > 0; queue = queue[1:] {
		owner := queue[0]
		if slices.Contains(family, owner.UID) {
			continue
		}
		family = append(family, owner.UID)
		above, err := l.ownersOf(ctx, owner, object.Namespace, watchIn)
		queue = append(queue, above...)
		unsure = errors.Join(unsure, err)
	}
	return family, unsure
}

func (l *lineage) ownersOf(ctx context.Context, ref metav1.OwnerReference, namespace, watchIn string) ([]metav1.OwnerReference, error) {
	if owners, found := l.known(ref.UID); found {
		return owners, nil
	}
	name := kinds.Of(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
	name.Version = "" // a reference outlives the version that it names
	kind, err := l.catalog.Resolve(ctx, name)
	if kinds.Absent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if !kind.Namespaced {
		watchIn = ""
	}
	// If the watch fails, the read below has the last word.
	_ = l.cache(cluster.Query{Resource: kind.Resource, Namespace: watchIn, MetadataOnly: true}).Reach(ctx, "")
	if owners, found := l.known(ref.UID); found {
		return owners, nil
	}

	// A pod's event can overtake that of its owner.
	var item cluster.Item
	err = l.client.Get(ctx, kind.Resource, namespace, ref.Name, &item)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, found := l.owners[ref.UID]; !found {
		l.owners[ref.UID] = nil
		if item.UID == ref.UID {
			l.owners[ref.UID] = item.Owners
		}
	}
	return l.owners[ref.UID], nil
}

func (l *lineage) known(uid types.UID) ([]metav1.OwnerReference, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	owners, found := l.owners[uid]
	return owners, found
}

func (l *lineage) cache(query cluster.Query) *cluster.Cache[struct{}] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.caches[query] == nil {
		l.caches[query] = cluster.Watch(l.ctx, l.client, query, l.observe, func() { l.dropIfUnserved(query) })
	}
	return l.caches[query]
}

// dropIfUnserved ends the watch of a kind whose CRD is gone. Another pod of that kind would start it again.
func (l *lineage) dropIfUnserved(query cluster.Query) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cache := l.caches[query]; cache != nil && apierrors.IsNotFound(cache.Get("", "").Err) {
		cache.Stop()
		delete(l.caches, query)
	}
}

func (l *lineage) observe(item cluster.Item) (struct{}, bool) {
	l.mu.Lock()
	before, found := l.owners[item.UID]
	l.owners[item.UID] = item.Owners
	if number := revisionNumberOf(item); number > 0 {
		l.revisions[item.UID] = number
	}
	if item.Gone {
		delete(l.owners, item.UID)
		delete(l.revisions, item.UID)
	}
	l.mu.Unlock()
	if found && !slices.EqualFunc(before, item.Owners, func(a, b metav1.OwnerReference) bool { return a.UID == b.UID }) {
		l.rewired(item.UID)
	}
	return struct{}{}, false
}
