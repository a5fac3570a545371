package row

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/owned"
	"github.com/crdlink/crdlink/internal/link/pods"
)

// watchKey holds the whole kind, so that a changed CRD starts a new watch, judged by its new schema.
type watchKey struct {
	kind      kinds.Kind
	namespace string
}

// watchList is all that a row has to watch. It is replaced whole, so a pointer tells whether it has changed.
type watchList struct {
	// objects holds, by name, the positions of the objects of each kind and namespace.
	objects map[watchKey]map[string][]int
	// kinds has each with its schema, which a key may leave out.
	kinds map[watchKey]kinds.Kind
	pods  pods.Scope
	owned owned.Scope

	// roots holds the positions of the objects that exist, and revisions what the workloads among them want.
	roots     map[types.UID]int
	revisions map[types.UID]pods.Revision
	// The pods of unawaited objects do not count, nor do ignored ones.
	unawaited sets.Set[types.UID]
	ignored   pods.Selectors
	// selecting holds the positions of the objects whose own selectors have to match a pod.
	selecting []int
	// replicas is the most that any of the objects asks for.
	replicas demand
}

func watchListOf(m *memory) *watchList {
	list := &watchList{
		objects: map[watchKey]map[string][]int{}, kinds: map[watchKey]kinds.Kind{},
		pods:  pods.Scope{Roots: sets.New[types.UID](), Namespaces: sets.New(m.spec.PodNamespaces...)},
		owned: owned.Scope{Roots: sets.New[types.UID](), Namespaces: sets.New[string]()},
		roots: map[types.UID]int{}, revisions: map[types.UID]pods.Revision{}, unawaited: sets.New[types.UID](),
	}
	for _, selector := range m.spec.Selectors {
		list.pods.Selectors.Add(pods.Selector{Labels: selector})
	}
	for _, selector := range m.spec.IgnorePods {
		list.ignored.Add(pods.Selector{Labels: selector})
	}
	namespaces := list.pods.Namespaces
	hasSelectors := len(m.spec.Selectors) > 0
	if hasSelectors && (m.spec.Namespace != "" || len(m.objects) == 0 && len(namespaces) == 0) {
		namespaces.Insert(m.namespace)
	}
	for i := range m.objects {
		list.add(m, i)
	}
	if len(namespaces) == 0 && (hasSelectors || list.pods.Everywhere) {
		namespaces.Insert(m.namespace)
	}
	return list
}

func (list *watchList) add(m *memory, position int) {
	o := &m.objects[position]
	if o.usable {
		if list.objects[o.watchKey()] == nil {
			list.objects[o.watchKey()] = map[string][]int{}
			list.kinds[o.watchKey()] = o.kind
		}
		positions := list.objects[o.watchKey()]
		positions[o.ref.Name] = append(positions[o.ref.Name], position)
	}
	switch {
	case o.ref.Namespace != "" && o.kind.Namespaced:
		list.pods.Namespaces.Insert(o.ref.Namespace)
	case o.ref.Namespace == "" && !manifest.BuiltIn(o.ref.Group):
		list.pods.Everywhere = true
	}
	last := o.history.last
	if last.uid == "" || o.settings == nil {
		return
	}
	list.pods.Roots.Insert(last.uid)
	list.roots[last.uid] = position
	list.revisions[last.uid] = last.revision
	list.replicas = max(list.replicas, last.replicas)
	switch {
	case !o.awaited:
		list.unawaited.Insert(last.uid)
	case !manifest.BuiltIn(o.ref.Group):
		list.owned.Roots.Insert(last.uid)
		list.owned.Namespaces.Insert(cmp.Or(o.ref.Namespace, m.namespace))
		list.owned.Everywhere = list.owned.Everywhere || o.ref.Namespace == ""
	}
	list.addLinkKind(m, position)
}

func (list *watchList) addLinkKind(m *memory, position int) {
	o := &m.objects[position]
	if len(o.linked.Selectors)+len(o.linked.IgnorePods)+len(o.linked.PodNamespaces) == 0 {
		return
	}
	namespaces := m.podNamespacesOf(o)
	list.pods.Namespaces.Insert(namespaces.UnsortedList()...)
	for _, selector := range o.linked.Selectors {
		list.pods.Selectors.Add(pods.Selector{Labels: selector, Namespaces: namespaces, For: o.history.last.uid})
	}
	for _, selector := range o.linked.IgnorePods {
		list.ignored.Add(pods.Selector{Labels: selector, For: o.history.last.uid})
	}
	if len(o.linked.Selectors) > 0 && o.awaited && o.history.last.replicas != none {
		list.selecting = append(list.selecting, position)
	}
}

// podNamespacesOf returns those in which the selectors of an object's kind are tried.
func (m *memory) podNamespacesOf(o *object) sets.Set[string] {
	return sets.New(cmp.Or(o.ref.Namespace, m.namespace)).Insert(o.linked.PodNamespaces...).Insert(m.spec.PodNamespaces...).Delete("")
}

// ignores reports whether pods with these labels and owners do not count. What is declared of a kind holds only for the pods of its objects.
func (list *watchList) ignores(podLabels labels.Set, family []types.UID) bool {
	return slices.ContainsFunc(list.ignored.Matching("", podLabels), func(selector pods.Selector) bool {
		return selector.For == "" || slices.Contains(family, selector.For)
	})
}
