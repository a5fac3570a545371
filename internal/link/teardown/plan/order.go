package plan

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/hooks"
)

// Step is a stage of a teardown. Steps go in ascending order.
type Step int

// The steps.
const (
	// CustomResources go while their operators run.
	CustomResources Step = iota
	// Finalized are built-in objects that carry an operator's finalizer.
	Finalized
	// Certificates are cert-manager's objects. A webhook needs its own for as long as any custom resource may need the webhook.
	Certificates
	// Interceptors would refuse the deletions that follow, once their workloads were gone.
	Interceptors
	// CRDs go before their operators, since deleting one may call a conversion webhook.
	CRDs
	// AggregatedRoles go before their parts. When a part goes, the aggregation controller writes the whole again, even one that is gone.
	AggregatedRoles
	Rest
	// HookRecords outlast the post-delete hooks, so that a second attempt can run those.
	HookRecords
	Namespaces
)

// Round is a set of objects that may be deleted together.
type Round struct {
	Step    Step
	Objects []Object
}

func stepOf(object Object) Step {
	switch kind := object.Ref.GroupKind(); {
	case object.IsCertificate():
		return Certificates
	case !manifest.BuiltIn(kind.Group):
		return CustomResources
	case kind == manifest.CRDKind:
		return CRDs
	case kind == manifest.NamespaceKind:
		return Namespaces
	case hooks.IsRecord(object.Ref, object.Meta.Labels):
		return HookRecords
	case NeedsOperator(object.Meta.Finalizers) && kind.Group != "apps": // a workload may be the operator itself
		return Finalized
	case apply.IsInterceptor(kind):
		return Interceptors
	case len(object.Aggregates) > 0:
		return AggregatedRoles
	}
	return Rest
}

// IsCertificate holds for those of cert-manager's objects that can go without it.
func (o Object) IsCertificate() bool {
	return o.Ref.Group == "cert-manager.io" && !NeedsOperator(o.Meta.Finalizers)
}

// Order divides objects into rounds.
func Order(objects []Object) []Round {
	type place struct {
		step  Step
		level int
	}
	placed := map[place][]Object{}
	for _, object := range objects {
		at := place{step: stepOf(object)}
		if at.step == CustomResources || at.step == Rest {
			at.level = object.Level
		}
		placed[at] = append(placed[at], object)
	}
	var rounds []Round
	for _, at := range slices.SortedFunc(maps.Keys(placed), func(a, b place) int { return cmp.Or(cmp.Compare(a.step, b.step), cmp.Compare(a.level, b.level)) }) {
		layered := [][]Object{placed[at]}
		switch at.step {
		case CustomResources, Finalized:
			layered = layers(placed[at], owns)
		case AggregatedRoles:
			layered = layers(placed[at], aggregates)
		}
		for _, layer := range layered {
			rounds = append(rounds, Round{at.step, layer})
		}
	}
	return rounds
}

// owns puts an owner first, since its finalizer may need its parts.
func owns(owner, part Object) bool { return slices.Contains(part.Ancestors, owner.Meta.UID) }

func aggregates(whole, part Object) bool {
	return slices.ContainsFunc(whole.Aggregates, func(written metav1.LabelSelector) bool {
		selector, err := metav1.LabelSelectorAsSelector(&written)
		return err == nil && selector.Matches(labels.Set(part.Meta.Labels))
	})
}

// layers orders items so that each comes after all that precede it.
func layers[T any](items []T, precedes func(first, second T) bool) [][]T {
	var ordered [][]T
	for len(items) > 0 {
		var free, rest []T
		for i, item := range items {
			before := func(other T) bool { return precedes(other, item) }
			if slices.ContainsFunc(items[:i], before) || slices.ContainsFunc(items[i+1:], before) {
				rest = append(rest, item)
			} else {
				free = append(free, item)
			}
		}
		if len(free) == 0 { // a cycle has no right order
			return append(ordered, rest)
		}
		ordered = append(ordered, free)
		items = rest
	}
	return ordered
}

// Group is the objects of one row, or of one of Tilt's own resources.
type Group struct {
	Name    string         `json:"name"`
	Objects []manifest.Ref `json:"objects,omitempty"`
	// Needs names the groups that must outlive this one.
	Needs []string `json:"needs,omitempty"`
	// Unmarked is as in Object.
	Unmarked bool `json:"unmarked,omitempty"`
}

// Levels orders groups so that each comes before those that it needs.
func Levels(groups []Group) [][]Group {
	return layers(groups, func(dependent, needed Group) bool {
		return dependent.Name != needed.Name && slices.Contains(dependent.Needs, needed.Name)
	})
}
