package kinds

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// Kind is a kind that the cluster serves.
type Kind struct {
	cluster.Resource
	// The rest describes its CRD, where it has one that the user may read.
	CRD         types.UID
	Registered  time.Time
	Generation  int64
	Terminating bool
	Status      *StatusSchema
}

// Catalog resolves kinds. It makes no request for an answer that cannot have changed.
type Catalog struct {
	ctx     context.Context // bounds the watches, which start on first need
	client  *cluster.Client
	changed func()

	mu            sync.Mutex
	crds          *cluster.Cache[listing]
	aggregated    *cluster.Cache[listing]
	registrations map[string]*registration
	discovery     discovery
}

// listing is all that is kept of a CRD or APIService that nobody asked for. Both are named "prefix.group".
type listing struct{ name, version string }

func (l listing) split() (prefix, group string) {
	prefix, group, _ = strings.Cut(l.name, ".")
	return prefix, group
}

// NewCatalog returns a catalog that calls changed whenever an answer may have changed, until ctx ends.
func NewCatalog(ctx context.Context, client *cluster.Client, changed func()) *Catalog {
	return &Catalog{
		ctx: ctx, client: client, changed: changed,
		registrations: map[string]*registration{},
		discovery:     newDiscovery(client, changed),
	}
}

// Resolve finds a kind. Errors other than this package's own mean that the cluster could not be asked.
func (c *Catalog) Resolve(ctx context.Context, name Name) (Kind, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case name.AnyGroup:
		return c.resolveInAnyGroup(ctx, name)
	case manifest.BuiltIn(name.Group), !isGroup(name.Group):
		return c.resolveBuiltIn(ctx, name)
	}
	found, err := c.registered(ctx, name)
	switch {
	case apierrors.IsForbidden(err):
		return c.discovery.resolve(ctx, name)
	case err != nil:
		return Kind{}, err
	case len(found) > 0:
		return found[0].kind(name)
	case c.mayBeAggregated(ctx, name.Group):
		return c.discovery.resolve(ctx, name)
	}
	return Kind{}, c.missing(name)
}

// missing lists what else the group has, since a misspelt kind looks just like a late one.
func (c *Catalog) missing(name Name) error {
	var others []string
	listings, _ := c.crds.Items()
	for _, crd := range listings {
		if known := c.registrations[crd.name]; known != nil && known.Group == name.Group {
			others = append(others, known.Kind)
		}
	}
	if len(others) == 0 || len(others) > 12 {
		return errNoCRD
	}
	slices.Sort(others)
	return &MissingError{errNoCRD.reason + " (its group has " + strings.Join(others, ", ") + ")"}
}

// resolveBuiltIn points to the right group for a kind that was given the wrong one.
func (c *Catalog) resolveBuiltIn(ctx context.Context, name Name) (kind Kind, err error) {
	unserved := &UnservedError{Name: name}
	if manifest.BuiltIn(name.Group) {
		if kind, err = c.discovery.resolve(ctx, name); !errors.As(err, &unserved) || len(unserved.Served) > 0 {
			return kind, err
		}
	}
	if other, err := c.discovery.search(ctx, Name{Kind: name.Kind, AnyGroup: true}, true); err == nil {
		unserved = &UnservedError{Name: name, Instead: other.GroupVersionKind}
	}
	return Kind{}, unserved
}

// Forget drops what discovery said of a group, after a sign that one of its kinds has gone or changed.
func (c *Catalog) Forget(group string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.discovery.expire(group)
}

// InGroup returns the kinds that CRDs define in a group; none if the user may not read CRDs.
func (c *Catalog) InGroup(ctx context.Context, group string) ([]Kind, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listings, err := c.listCRDs(ctx)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var found []Kind
	for _, crd := range listings {
		if _, in := crd.split(); in != group {
			continue
		}
		registered, err := c.read(ctx, crd)
		if err != nil {
			return nil, err
		}
		if kind, err := registered.kind(Name{}); err == nil {
			found = append(found, kind)
		}
	}
	return found, nil
}

func (c *Catalog) resolveInAnyGroup(ctx context.Context, name Name) (Kind, error) {
	if kind, err := c.discovery.search(ctx, name, true); !Absent(err) {
		return kind, err
	}
	found, err := c.registered(ctx, name)
	switch {
	case apierrors.IsForbidden(err):
		return c.discovery.search(ctx, name, false)
	case err != nil:
		return Kind{}, err
	case len(found) == 0:
		return Kind{}, &MissingError{"no kind has this name yet; if it is a short name, write Kind.group"}
	case len(found) == 1:
		return found[0].kind(name)
	}
	ambiguous := &AmbiguousError{}
	for _, crd := range found {
		ambiguous.candidates = append(ambiguous.candidates, crd.Kind+"."+crd.Group)
	}
	return Kind{}, ambiguous
}

// registered returns the CRDs that define name. A CRD's name gives only its plural, and a CRD can be
// large, so the likeliest are read first.
func (c *Catalog) registered(ctx context.Context, name Name) ([]*registration, error) {
	listings, err := c.listCRDs(ctx)
	if err != nil {
		return nil, err
	}
	lower := strings.ToLower(name.Kind)
	stem := lower[:len(lower)-1] // "policy" is in "policies" only so far
	distance := func(crd listing) int {
		plural, _ := crd.split()
		if strings.HasPrefix(plural, stem) {
			return len(plural)
		}
		return 1000
	}
	listings = slices.DeleteFunc(listings, func(crd listing) bool {
		plural, group := crd.split()
		return name.AnyGroup && !strings.HasPrefix(plural, stem) || !name.AnyGroup && group != name.Group
	})
	slices.SortFunc(listings, func(a, b listing) int { return cmp.Or(distance(a)-distance(b), cmp.Compare(a.name, b.name)) })

	var found []*registration
	for _, crd := range listings {
		registered, err := c.read(ctx, crd)
		if err != nil {
			return nil, err
		}
		if !registered.Defines(name) {
			continue
		}
		if !name.AnyGroup && registered.unserved == "" {
			return []*registration{registered}, nil
		}
		found = append(found, registered)
	}
	return found, nil
}

func (c *Catalog) listCRDs(ctx context.Context) ([]listing, error) {
	if c.crds == nil {
		c.crds = c.watchNames(cluster.Query{Resource: cluster.CRDs})
	}
	return synced(ctx, c.crds)
}

// mayBeAggregated reports whether another API server, rather than a CRD, could be serving group.
func (c *Catalog) mayBeAggregated(ctx context.Context, group string) bool {
	if c.aggregated == nil {
		c.aggregated = c.watchNames(cluster.Query{Resource: cluster.APIServices, Labels: "!kube-aggregator.kubernetes.io/automanaged"})
	}
	services, err := synced(ctx, c.aggregated)
	return err != nil || slices.ContainsFunc(services, func(service listing) bool {
		_, served := service.split()
		return served == group
	})
}

func (c *Catalog) watchNames(query cluster.Query) *cluster.Cache[listing] {
	query.MetadataOnly = true
	return cluster.Watch(c.ctx, c.client, query, func(item cluster.Item) (listing, bool) {
		return listing{item.Name, item.ResourceVersion}, !item.Gone
	}, c.changed)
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

func (c *Catalog) read(ctx context.Context, crd listing) (*registration, error) {
	known := c.registrations[crd.name]
	if known != nil && (known.version == crd.version || cluster.Older(crd.version, known.version)) {
		return known, nil
	}
	fresh := &registration{}
	err := c.client.Get(ctx, cluster.CRDs, "", crd.name, fresh)
	if apierrors.IsNotFound(err) {
		// The watch is about to say the same.
		return &registration{unserved: "its CRD is gone"}, nil
	}
	if err != nil {
		return nil, err
	}
	c.registrations[crd.name] = fresh
	return fresh, nil
}
