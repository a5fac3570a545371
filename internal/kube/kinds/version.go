package kinds

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// ResolveInVersion finds a kind in one version, by its name or else its singular, in any letter case.
//
// It is for a controller that may wait for a kind for ever. Unlike Resolve it never polls, needs only the rights to
// list and watch CRDs, and answers from what it last knew while the cluster is out of reach.
func (c *Catalog) ResolveInVersion(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	version := gvk.GroupVersion()
	candidates, err := c.customKinds(ctx, version)
	// Discovery lags behind CRDs in both directions, so it is asked only about the other versions.
	if apierrors.IsForbidden(err) || err == nil && !c.everCustom(version) {
		candidates, err = c.discoveredKinds(ctx, version)
	}
	if err != nil {
		return Kind{}, fmt.Errorf("discovering the kinds of %s: %w", version, err)
	}
	i := slices.IndexFunc(candidates, func(c candidate) bool { return strings.EqualFold(c.kind.Kind, gvk.Kind) })
	if i < 0 {
		i = slices.IndexFunc(candidates, func(c candidate) bool { return strings.EqualFold(c.singular, gvk.Kind) })
	}
	if i < 0 {
		return Kind{}, &MissingError{fmt.Sprintf("%s in %s: the cluster does not serve this kind", gvk.Kind, version)}
	}
	return candidates[i].kind, nil
}

type candidate struct {
	kind     Kind
	singular string
}

func (r *registry) customKinds(ctx context.Context, version schema.GroupVersion) ([]candidate, error) {
	if !strings.Contains(version.Group, ".") {
		return nil, nil // the group of a CRD always has a dot
	}
	if r.crds().Get("", "").Version == "" {
		if _, err := r.listCRDs(ctx); err != nil {
			return nil, err
		}
	}
	listings, _ := r.crds().Items()
	var found []candidate
	for _, crd := range listings {
		if _, group := crd.split(); group != version.Group {
			continue
		}
		registered, err := r.read(ctx, crd)
		if err != nil {
			return nil, err
		}
		if kind, err := registered.kind(Name{Version: version.Version}); err == nil {
			found = append(found, candidate{kind, registered.singular})
		}
	}
	return found, nil
}

// everCustom goes by version, because a CRD may share its group with built-in kinds.
func (r *registry) everCustom(version schema.GroupVersion) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.customVersions[version]
}

func (r *registry) discoveredKinds(ctx context.Context, version schema.GroupVersion) ([]candidate, error) {
	path := cluster.APIPath(version.Group, version.Version)
	r.mu.Lock()
	list := r.discovered[path]
	r.mu.Unlock()
	// An aggregated API may yet bring a version that has nothing now. It may also be slow, so the lock is not held.
	if list == nil || len(list.APIResources) == 0 {
		var err error
		list, err = r.resources(ctx, path)
		if err != nil {
			return nil, err
		}
		r.mu.Lock()
		r.discovered[path] = list
		r.mu.Unlock()
	}
	var found []candidate
	for _, served := range list.APIResources {
		if !strings.Contains(served.Name, "/") {
			resource := cluster.Resource{GroupVersionKind: version.WithKind(served.Kind), Plural: served.Name, Namespaced: served.Namespaced}
			found = append(found, candidate{Kind{Resource: resource}, served.SingularName})
		}
	}
	return found, nil
}
