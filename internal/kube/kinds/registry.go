package kinds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// registry is the part of a catalog that its forks share: what the API server itself serves.
type registry struct {
	client  *cluster.Client
	changes cluster.Broadcast
	// The watches start on first need.
	crds, aggregated func() *cluster.Cache[listing]

	// mu is held during a read, so that many forks which hear of one change make one request.
	mu            sync.Mutex
	registrations map[string]*registration
	// customVersions holds every version that a CRD was read to have, even if that CRD is gone.
	customVersions map[schema.GroupVersion]bool
	// discovered holds the resources below each path.
	discovered map[string]*metav1.APIResourceList
}

// listing is all that is kept of a CRD or APIService that nobody asked for. Both are named "prefix.group".
type listing struct{ name, version string }

func (l listing) split() (prefix, group string) {
	prefix, group, _ = strings.Cut(l.name, ".")
	return prefix, group
}

func newRegistry(ctx context.Context, client *cluster.Client) *registry {
	r := &registry{
		client:         client,
		registrations:  map[string]*registration{},
		customVersions: map[schema.GroupVersion]bool{},
		discovered:     map[string]*metav1.APIResourceList{},
	}
	watchNames := func(query cluster.Query) func() *cluster.Cache[listing] {
		query.MetadataOnly = true
		name := func(item cluster.Item) (listing, bool) { return listing{item.Name, item.ResourceVersion}, !item.Gone }
		return sync.OnceValue(func() *cluster.Cache[listing] { return cluster.Watch(ctx, client, query, name, r.changes.Notify) })
	}
	r.crds = watchNames(cluster.Query{Resource: cluster.CRDs})
	r.aggregated = watchNames(cluster.Query{Resource: cluster.APIServices, Labels: "!kube-aggregator.kubernetes.io/automanaged"})
	return r
}

func (r *registry) listCRDs(ctx context.Context) ([]listing, error) { return synced(ctx, r.crds()) }

// mayBeAggregated reports whether another API server, rather than a CRD, could be serving group.
func (r *registry) mayBeAggregated(ctx context.Context, group string) bool {
	services, err := synced(ctx, r.aggregated())
	return err != nil || slices.ContainsFunc(services, func(service listing) bool {
		_, served := service.split()
		return served == group
	})
}

func synced(ctx context.Context, cache *cluster.Cache[listing]) ([]listing, error) {
	for {
		if err := cache.Reach(ctx, ""); err != nil {
			return nil, err
		}
		if listings, err := cache.Items(); !errors.Is(err, cluster.ErrSyncing) {
			return listings, err
		}
	}
}

// known returns the last reading of a CRD, or nil.
func (r *registry) known(name string) *registration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.registrations[name]
}

func (r *registry) read(ctx context.Context, crd listing) (*registration, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.registrations[crd.name]
	if known != nil && (known.version == crd.version || cluster.Older(crd.version, known.version)) {
		return known, nil
	}
	fresh, err := r.fetch(ctx, crd.name)
	if apierrors.IsNotFound(err) {
		// The watch is about to say the same.
		return &registration{unserved: "its CRD is gone"}, nil
	}
	if err != nil {
		return nil, err
	}
	r.registrations[crd.name] = fresh
	for _, version := range fresh.declared {
		r.customVersions[schema.GroupVersion{Group: fresh.Group, Version: version}] = true
	}
	return fresh, nil
}

// fetch reads a CRD, by a list of one for a role that grants only list and watch, as the controllers' does.
func (r *registry) fetch(ctx context.Context, name string) (*registration, error) {
	fresh := &registration{}
	err := r.client.Get(ctx, cluster.CRDs, "", name, fresh)
	if !apierrors.IsForbidden(err) {
		return fresh, err
	}
	var found []cluster.Item
	query := cluster.Query{Resource: cluster.CRDs, Fields: cluster.Named(name)}
	_, err = r.client.List(ctx, query, func(item cluster.Item) { found = append(found, item) })
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: cluster.CRDs.Group, Resource: cluster.CRDs.Plural}, name)
	}
	return fresh, found[0].Into(fresh)
}

// builtInResources asks once for the resources of a version of a built-in group.
func (r *registry) builtInResources(ctx context.Context, path string) (*metav1.APIResourceList, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if list := r.discovered[path]; list != nil {
		return list, nil
	}
	list, err := r.resources(ctx, path)
	if err == nil {
		r.discovered[path] = list
	}
	return list, err
}

func (r *registry) resources(ctx context.Context, path string) (*metav1.APIResourceList, error) {
	list := &metav1.APIResourceList{}
	if err := r.client.GetPath(ctx, path, list); err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("asking for %s: %w", path, err)
	}
	return list, nil
}
