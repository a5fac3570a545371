package row

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// podMemory sums up the linked pods, and holds the answers to the two questions about them that a watch cannot settle.
type podMemory struct {
	// part and matched were worked out from linked and list.
	linked  []pods.Pod
	list    *watchList
	part    *part
	matched bool
	failing []pods.Pod
	// deleted holds the key of each outdated pod that the row has deleted.
	deleted sets.Set[string]

	// caughtUp is set for the one pass that follows a wait for the newest pods.
	caughtUp   bool
	catchUpErr error
	// searched is set once the selectors were tried in all namespaces, which is done each time that only they are awaited.
	searched  bool
	elsewhere []string
}

// remember relies on the linker to return the same slice for as long as nothing changes.
func (p *podMemory) remember(linked []pods.Pod, list *watchList) {
	if list == p.list && len(linked) == len(p.linked) && (len(linked) == 0 || &linked[0] == &p.linked[0]) {
		return
	}
	var items []Item
	p.failing = nil
	for _, pod := range linked {
		if pod.Active() && pod.Verdict == readiness.Failing {
			p.failing = append(p.failing, pod)
		}
		// One of the row's own objects has its item already.
		if pod.Active() && !list.pods.Roots.Has(pod.UID) && !list.unawaited.HasAny(pod.Family...) {
			items = append(items, Item{Subject: pod.Ref().String(), Verdict: pod.Verdict, Message: pod.Message, Ref: pod.Ref(), APIVersion: "v1", UID: pod.UID, linked: true})
		}
	}
	p.linked = linked
	p.list = list
	p.part = newPart(items)
	p.matched = slices.ContainsFunc(linked, func(pod pods.Pod) bool { return pod.Selected && !pod.Terminating && pod.Phase != corev1.PodFailed })
}

func watchListOf(m *memory) *watchList {
	list := &watchList{objects: map[watchKey]map[string][]int{}, kinds: map[watchKey]kinds.Kind{}}
	list.roots = map[types.UID]int{}
	list.unawaited = sets.New[types.UID]()
	scope := pods.Scope{Roots: sets.New[types.UID](), Namespaces: sets.New(m.spec.PodNamespaces...)}
	hasSelectors := len(m.spec.Selectors) > 0
	if hasSelectors && (m.spec.Namespace != "" || len(m.objects) == 0 && len(scope.Namespaces) == 0) {
		scope.Namespaces.Insert(m.namespace)
	}
	for i := range m.objects {
		o := &m.objects[i]
		if o.usable {
			if list.objects[o.watchKey()] == nil {
				list.objects[o.watchKey()] = map[string][]int{}
				list.kinds[o.watchKey()] = o.kind
			}
			positions := list.objects[o.watchKey()]
			positions[o.ref.Name] = append(positions[o.ref.Name], i)
		}
		if last := o.history.last; last.uid != "" {
			scope.Roots.Insert(last.uid)
			list.roots[last.uid] = i
			if !o.awaited {
				list.unawaited.Insert(last.uid)
			}
			list.replicas = max(list.replicas, last.replicas)
		}
		switch {
		case o.ref.Namespace != "" && o.kind.Namespaced:
			scope.Namespaces.Insert(o.ref.Namespace)
		case o.ref.Namespace == "" && !manifest.BuiltIn(o.ref.Group):
			scope.Everywhere = true
		}
	}
	if len(scope.Namespaces) == 0 && (hasSelectors || scope.Everywhere) {
		scope.Namespaces.Insert(m.namespace)
	}
	list.pods = scope
	return list
}

func (d *decision) decidePods(m *memory, seen snapshot) {
	objectsReady := d.state.Verdict() == readiness.Ready
	d.state.Pods = seen.pods
	err := seen.podsErr
	if seen.watched != m.toWatch {
		err = cluster.ErrSyncing
	}
	if err != nil {
		d.selectorsAwaited = m.pods.searched
		d.add(Item{Subject: "pods"}.unreadable(err))
		return
	}
	d.state.parts = append(d.state.parts, m.pods.part)
	if len(m.spec.Selectors) > 0 && !m.pods.matched && m.toWatch.replicas != none {
		d.selectorsAwaited = true
		d.searchElsewhere = objectsReady && !m.pods.searched
		d.add(Item{Subject: "pods", Verdict: readiness.Waiting, Message: whatWasSearched(m), Transient: d.searchElsewhere})
	}
	if m.green || !objectsReady || d.state.Verdict() != readiness.Ready {
		return
	}
	// An operator's Ready can overtake the pod that it created just before.
	newest := Item{Subject: "newest pods"}
	switch {
	case !m.pods.caughtUp:
		d.catchUp = true
		d.add(newest.unreadable(cluster.ErrSyncing))
	case m.pods.catchUpErr != nil:
		d.add(newest.unreadable(m.pods.catchUpErr))
		d.wake(seen.now.Add(time.Second))
	}
}

func whatWasSearched(m *memory) string {
	selectors := make([]string, len(m.spec.Selectors))
	for i, selector := range m.spec.Selectors {
		selectors[i] = selector.String()
	}
	names := m.spec.names()
	message := fmt.Sprintf("none matches %s in namespace %s", strings.Join(selectors, " or "), strings.Join(sets.List(m.toWatch.pods.Namespaces), ", "))
	switch {
	case len(m.pods.elsewhere) > 0:
		return fmt.Sprintf("%s; some do in %s: add that to %s", message, strings.Join(m.pods.elsewhere, ", "), names.PodNamespaces)
	case m.pods.searched:
		return fmt.Sprintf("%s; check %s and %s", message, names.Selectors, names.PodNamespaces)
	}
	return message
}
