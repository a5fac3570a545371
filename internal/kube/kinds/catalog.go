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
	*registry

	mu        sync.Mutex
	discovery discovery
}

// NewCatalog returns a catalog that calls changed whenever an answer may have changed, until ctx ends.
func NewCatalog(ctx context.Context, client *cluster.Client, changed func()) *Catalog {
	return (&Catalog{registry: newRegistry(ctx, client)}).Fork(ctx, changed)
}

// Fork returns a catalog with the same watches, for another user of the same client. A slow aggregated API holds up only the fork that asks it.
func (c *Catalog) Fork(ctx context.Context, changed func()) *Catalog {
	c.changes.Listen(ctx, changed)
	return &Catalog{registry: c.registry, discovery: newDiscovery(c.registry, changed)}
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
	listings, _ := c.crds().Items()
	for _, crd := range listings {
		if known := c.known(crd.name); known != nil && known.Group == name.Group {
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
