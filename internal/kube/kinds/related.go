package kinds

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// maxRelated bounds the CRDs that are read, and the kinds that a caller goes on to watch.
const maxRelated = 40

// Related returns the custom kinds that come from the same project as a group, as far as names tell, the nearest first.
// It returns none if the user may not read CRDs.
func (c *Catalog) Related(ctx context.Context, group string) []Kind {
	c.mu.Lock()
	defer c.mu.Unlock()
	listings, _ := c.listCRDs(ctx)
	distance := func(crd listing) int {
		switch _, other := crd.split(); {
		case other == group:
			return 0
		case projectOf(other) == projectOf(group):
			return 1
		}
		return 2
	}
	listings = slices.DeleteFunc(listings, func(crd listing) bool { return distance(crd) == 2 })
	slices.SortFunc(listings, func(a, b listing) int { return cmp.Or(distance(a)-distance(b), cmp.Compare(a.name, b.name)) })
	var related []Kind
	for _, crd := range listings[:min(len(listings), maxRelated)] {
		registered, err := c.read(ctx, crd)
		if err != nil {
			continue
		}
		if kind, err := registered.kind(Name{}); err == nil && !kind.Terminating {
			related = append(related, kind)
		}
	}
	return related
}

// projectOf gives knative.dev for serving.knative.dev. Kubernetes' own domains are shared by many projects.
func projectOf(group string) string {
	labels := strings.Split(group, ".")
	length := 2
	if strings.HasSuffix(group, "k8s.io") {
		length = 3
	}
	return strings.Join(labels[max(0, len(labels)-length):], ".")
}
