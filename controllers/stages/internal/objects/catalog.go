package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// ErrNotServed means that the cluster does not serve a kind, or not yet.
var ErrNotServed = errors.New("the cluster does not serve this kind")

var definitions = Resource{
	GroupVersionKind: schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
	Plural:           "customresourcedefinitions",
}

// Catalog finds the resource behind a kind. Custom kinds come from a watch of CRDs, because discovery lags behind
// them in both directions; the others come from discovery.
type Catalog struct {
	client   Client
	onChange func()
	listed   chan struct{}
	markList func()

	mu     sync.Mutex
	custom map[types.UID][]Resource
	// customVersions goes by version, because a CRD may share its group with built-in kinds.
	customVersions map[schema.GroupVersion]bool
	discovered     map[schema.GroupVersion][]Resource
}

// NewCatalog returns a catalog that calls onChange whenever a CRD changes.
func NewCatalog(client Client, onChange func()) *Catalog {
	listed := make(chan struct{})
	return &Catalog{
		client: client, onChange: onChange,
		listed: listed, markList: sync.OnceFunc(func() { close(listed) }),
		custom:         map[types.UID][]Resource{},
		customVersions: map[schema.GroupVersion]bool{},
		discovered:     map[schema.GroupVersion][]Resource{},
	}
}

// Run watches CRDs until ctx ends.
func (c *Catalog) Run(ctx context.Context) { c.client.Watch(ctx, definitions, c) }

// Resolve returns the resource of a kind, or else the one with that singular name. Letter case does not count.
func (c *Catalog) Resolve(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	select {
	case <-c.listed:
	case <-ctx.Done():
		return Resource{}, ctx.Err()
	}
	candidates, known := c.candidates(kind.GroupVersion())
	if !known {
		var err error
		if candidates, err = c.discover(ctx, kind.GroupVersion()); err != nil {
			return Resource{}, fmt.Errorf("discovering the kinds of %s: %w", kind.GroupVersion(), err)
		}
	}
	i := slices.IndexFunc(candidates, func(r Resource) bool { return strings.EqualFold(r.Kind, kind.Kind) })
	if i < 0 {
		i = slices.IndexFunc(candidates, func(r Resource) bool { return strings.EqualFold(r.Singular, kind.Kind) })
	}
	if i < 0 {
		return Resource{}, fmt.Errorf("%s in %s: %w", kind.Kind, kind.GroupVersion(), ErrNotServed)
	}
	return candidates[i], nil
}

func (c *Catalog) candidates(version schema.GroupVersion) (resources []Resource, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.customVersions[version] {
		resources, known = c.discovered[version]
		return resources, known
	}
	for _, versions := range c.custom {
		for _, resource := range versions {
			if resource.GroupVersion() == version {
				resources = append(resources, resource)
			}
		}
	}
	return resources, true
}

func (c *Catalog) discover(ctx context.Context, version schema.GroupVersion) ([]Resource, error) {
	body, err := send(ctx, c.client.REST.Get().AbsPath(apiPath(version)).SetHeader("Accept", "application/json"))
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var list metav1.APIResourceList
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	var resources []Resource
	for _, served := range list.APIResources {
		if !strings.Contains(served.Name, "/") {
			resources = append(resources, Resource{
				GroupVersionKind: version.WithKind(served.Kind),
				Plural:           served.Name,
				Singular:         cmp.Or(served.SingularName, strings.ToLower(served.Kind)),
				Namespaced:       served.Namespaced,
			})
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.discovered[version] = resources
	return resources, nil
}

// Changed implements Handler.
func (c *Catalog) Changed(packed *Packed) {
	crd := packed.Unpack()
	spec := Map(crd.Object, "spec")
	// Copies, because the decoded strings are parts of the CRD's whole text.
	text := func(value any, path ...string) string { return strings.Clone(String(value, path...)) }
	group := text(spec, "group")
	established := Find(List(crd.Object, "status", "conditions"), "type", "Established")["status"] == "True"
	defer c.onChange()
	c.mu.Lock()
	defer c.mu.Unlock()
	var served []Resource
	for _, version := range List(spec, "versions") {
		groupVersion := schema.GroupVersion{Group: group, Version: text(version, "name")}
		c.customVersions[groupVersion] = true
		if established && Field(version, "served") == true {
			served = append(served, Resource{
				GroupVersionKind: groupVersion.WithKind(text(spec, "names", "kind")),
				Plural:           text(spec, "names", "plural"),
				Singular:         text(spec, "names", "singular"),
				Namespaced:       spec["scope"] == "Namespaced",
				Definition:       packed.UID,
			})
		}
	}
	c.custom[packed.UID] = served
}

// Deleted implements Handler.
func (c *Catalog) Deleted(uid types.UID) {
	c.mu.Lock()
	delete(c.custom, uid)
	c.mu.Unlock()
	c.onChange()
}

// Listed implements Handler.
func (c *Catalog) Listed() { c.markList() }
