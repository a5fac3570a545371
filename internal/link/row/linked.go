package row

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/owned"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// podMemory sums up the linked pods and the owned workloads, and holds the answers to the questions about them that a watch cannot settle.
type podMemory struct {
	// The summary was worked out from these.
	linked []pods.Pod
	owned  *owned.Found
	list   *watchList
	linkSummary

	// deleted holds the key of each outdated pod that the row has deleted.
	deleted sets.Set[string]
	// aloneSince is that of the last decision.
	aloneSince time.Time
	// caughtUp is set for the one pass that follows a wait for the newest pods.
	caughtUp   bool
	catchUpErr error
	// searched is set once the selectors were tried in all namespaces, which is done each time that only they are awaited.
	searched  bool
	elsewhere []string
}

type linkSummary struct {
	// advised is the same as part, for when nothing else is awaited.
	part, advised *part
	// matched holds the For of each selector that matches a pod.
	matched sets.Set[types.UID]
	// stuck holds the pods that fail, or that no node fits.
	stuck []pods.Pod
	// blocking holds those of them that keep an owned StatefulSet from its new template.
	blocking []pods.Pod
	// steadyAt is when the pods that count will all be steady.
	steadyAt time.Time
	// owners holds the objects that own anything, and causes the deepest thing of each that is not ready.
	owners sets.Set[types.UID]
	causes map[types.UID]string
}

// remember relies on the linker to return the same slice for as long as nothing changes. It returns the positions of the objects of which it has news.
func (p *podMemory) remember(m *memory, seen snapshot) (changed []int) {
	samePods := len(seen.pods) == len(p.linked) && (len(seen.pods) == 0 || &seen.pods[0] == &p.linked[0])
	if samePods && m.toWatch == p.list && seen.owned == p.owned {
		return nil
	}
	before := p.linkSummary
	p.linked = seen.pods
	p.owned = seen.owned
	p.list = m.toWatch
	p.linkSummary = summariseLinks(m, seen)
	for uid := range p.owners.Union(before.owners) {
		position, isRoot := p.list.roots[uid]
		if isRoot && (p.owners.Has(uid) != before.owners.Has(uid) || p.causes[uid] != before.causes[uid]) {
			changed = append(changed, position)
		}
	}
	return changed
}

// linkWalk is the work of summariseLinks.
type linkWalk struct {
	linkSummary
	list  *watchList
	items []Item
	found causes
	// revisions holds those of the owned workloads.
	revisions map[types.UID]pods.Revision
}

func summariseLinks(m *memory, seen snapshot) linkSummary {
	w := linkWalk{list: m.toWatch, found: causes{}, revisions: map[types.UID]pods.Revision{}}
	w.matched = sets.New[types.UID]()
	w.owners = sets.New[types.UID]()
	if seen.owned != nil {
		for _, object := range seen.owned.Objects {
			w.addOwned(m, object)
		}
	}
	for _, pod := range seen.pods {
		w.addPod(pod, seen.revisionNumber)
	}
	w.causes = map[types.UID]string{}
	for uid, found := range w.found {
		w.causes[uid] = found.text
	}
	w.part = newPart(w.items)
	advised := slices.Clone(w.items)
	for i, item := range advised {
		if item.Verdict == readiness.Waiting && item.Ref.GroupKind() == manifest.PodKind {
			advised[i].Message += "; if it should not count, name its labels in " + m.spec.names().IgnorePods
		}
	}
	w.advised = newPart(advised)
	return w.linkSummary
}

func (w *linkWalk) addOwned(m *memory, object owned.Object) {
	w.owners.Insert(object.Family[1:]...)
	w.revisions[object.Family[0]] = object.Revision
	if w.list.unawaited.HasAny(object.Family...) || w.list.ignores(object.PodLabels, object.Family) {
		return
	}
	// The built-in rules would misread a kind that link_kind has to explain.
	if declared := m.linkKinds.Of(*object.Kind); object.IsWorkload() || declared.Awaited() && declared.Ready == nil {
		w.found.add(w.list.roots, object.Family, object.Ref, object.Created, object.Result)
	}
	// One of the row's own objects has its item already.
	if !object.IsWorkload() || object.Finished || w.list.pods.Roots.Has(object.Family[0]) {
		return
	}
	item := Item{Subject: object.Ref.String(), Ref: object.Ref, APIVersion: object.Kind.GroupVersion().String(), UID: object.Family[0]}
	item.linked = true
	item.plain = !object.Noted
	item.owners = object.Family[1:]
	item = item.with(object.Verdict, object.Message)
	switch {
	case object.Verdict == readiness.Failed:
		item.Verdict = readiness.Failing // its operator may yet mend it
	case object.Doubt == readiness.Paused:
		item.Message += "; if that is meant, name the labels of its pods in " + m.spec.names().IgnorePods
	}
	w.items = append(w.items, item)
}

func (w *linkWalk) addPod(pod pods.Pod, revisionNumber func(types.UID) int64) {
	if pod.Active() && (pod.Verdict == readiness.Failing || pod.Unschedulable) {
		w.stuck = append(w.stuck, pod)
		if len(pod.Family) > 1 && pod.Labels[appsv1.StatefulSetPodNameLabel] != "" && w.revisions[pod.Family[1]].Outdates(pod, revisionNumber) {
			w.blocking = append(w.blocking, pod)
		}
	}
	family, selectedFor := w.familyOf(pod)
	ignored := w.list.ignores(pod.Labels, family)
	if !ignored && !pod.Terminating && pod.Phase != corev1.PodFailed {
		w.matched.Insert(selectedFor...)
	}
	for _, uid := range family[min(1, len(family)):] {
		w.owners.Insert(uid)
	}
	// One of the row's own objects has its item already, and counts whatever its labels are.
	isOwn := w.list.pods.Roots.Has(pod.UID)
	if !pod.Active() || ignored && !isOwn || w.list.unawaited.HasAny(family...) || w.isOutdated(pod, revisionNumber) {
		return
	}
	if at := pod.SteadyAt(); at.After(w.steadyAt) {
		w.steadyAt = at
	}
	if isOwn {
		return
	}
	w.found.add(w.list.roots, family, pod.Ref(), pod.Created, pod.Result)
	item := Item{Subject: pod.Ref().String(), Ref: pod.Ref(), APIVersion: "v1", UID: pod.UID, linked: true, owners: family, restarts: pod.Restarts}
	item.ownerUnknown = !w.list.pods.Roots.HasAny(family...)
	w.items = append(w.items, item.with(pod.Verdict, pod.Message))
}

// familyOf adds to a pod's own the objects whose selectors pick it. It also returns the For of each such selector.
func (w *linkWalk) familyOf(pod pods.Pod) (family, selectedFor []types.UID) {
	family = slices.Clip(pod.Family)
	if !pod.Selected {
		return family, nil
	}
	for _, selector := range w.list.pods.Selectors.Matching(pod.Namespace, pod.Labels) {
		selectedFor = append(selectedFor, selector.For)
		if selector.For != "" && !slices.Contains(family, selector.For) {
			family = append(family, selector.For)
		}
	}
	return family, selectedFor
}

// isOutdated holds for a pod of an earlier template that is not ready. Its workload's own status decides then.
func (w *linkWalk) isOutdated(pod pods.Pod, revisionNumber func(types.UID) int64) bool {
	return pod.Verdict != readiness.Ready && slices.ContainsFunc(pod.Family, func(uid types.UID) bool {
		return cmp.Or(w.list.revisions[uid], w.revisions[uid]).Outdates(pod, revisionNumber)
	})
}
