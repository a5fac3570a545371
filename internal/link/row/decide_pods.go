package row

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// adviseAfter keeps the advice to ignore a pod off one that is merely starting.
const adviseAfter = 2 * time.Second

func (d *decision) decidePods(m *memory, seen snapshot) {
	objectsReady := d.state.Verdict() == readiness.Ready
	d.state.Pods = m.withoutHostPods(seen.pods)
	d.decideCauses(m, seen)
	subject, err := "pods", seen.podsErr
	if err == nil && seen.owned != nil {
		subject, err = "owned workloads", seen.owned.Err
	}
	if seen.watched != m.toWatch {
		err = cluster.ErrSyncing
	}
	if err != nil {
		d.selectorsAwaited = m.pods.searched
		d.add(Item{Subject: subject}.unreadable(err))
		return
	}
	linked := m.pods.part
	if objectsReady && linked.worst > 0 {
		d.aloneSince = cmp.Or(m.pods.aloneSince, seen.now)
		if at := d.aloneSince.Add(adviseAfter); seen.now.Before(at) {
			d.wake(at)
		} else {
			linked = m.pods.advised
		}
	}
	d.state.parts = append(d.state.parts, linked)
	d.decideSelectors(m, objectsReady)
	if m.green || !objectsReady || d.state.Verdict() != readiness.Ready {
		return
	}
	// The row must not turn green in the moment between a container's start and its crash.
	if seen.now.Before(m.pods.steadyAt) {
		d.add(Item{Subject: "new containers"}.briefly("those without a readiness probe have yet to run for a moment"))
		d.wake(m.pods.steadyAt)
		return
	}
	// An operator's Ready can overtake the pod that it created, or the workload that it changed, just before.
	newest := Item{Subject: "newest pods"}
	switch {
	case !m.watchesAgree(seen.pods):
		d.add(newest.unreadable(cluster.ErrSyncing))
	case !m.pods.caughtUp:
		d.catchUp = true
		d.add(newest.unreadable(cluster.ErrSyncing))
	case m.pods.catchUpErr != nil:
		d.add(newest.unreadable(m.pods.catchUpErr))
		d.wake(seen.now.Add(time.Second))
	}
}

// watchesAgree reports whether each awaited pod among the row's own objects is linked at the version that was judged.
// Its verdict comes from one watch, and its steadiness from another.
func (m *memory) watchesAgree(linked []pods.Pod) bool {
	versions := map[types.UID]string{}
	for _, pod := range linked {
		versions[pod.UID] = pod.Version
	}
	for uid, position := range m.toWatch.roots {
		if o := &m.objects[position]; o.awaited && o.ref.GroupKind() == manifest.PodKind && versions[uid] != o.history.last.version {
			return false
		}
	}
	return true
}

// decideCauses comes back for what an unready custom resource owns. Only a thorough row waits for that.
func (d *decision) decideCauses(m *memory, seen snapshot) {
	if m.unreadySince.IsZero() {
		return
	}
	if at := m.unreadySince.Add(explainAfter); !m.thorough && !seen.explaining {
		d.wake(at)
	}
	if m.thorough && (!seen.explaining || seen.owned.Reading) {
		d.wake(seen.now.Add(10 * time.Millisecond))
		d.add(Item{Subject: "owned objects"}.unreadable(cluster.ErrSyncing))
	}
}

func (d *decision) decideSelectors(m *memory, objectsReady bool) {
	if len(m.spec.Selectors) > 0 && !m.pods.matched.Has("") && m.toWatch.replicas != none {
		d.selectorsAwaited = true
		d.searchElsewhere = objectsReady && !m.pods.searched
		d.add(Item{Subject: "pods", Verdict: readiness.Waiting, Message: whatWasSearched(m), Transient: d.searchElsewhere, follows: true})
	}
	var unmatched []Item
	for _, i := range m.toWatch.selecting {
		if o := &m.objects[i]; !m.pods.matched.Has(o.history.last.uid) {
			message := noneMatches(o.linked.Selectors, m.podNamespacesOf(o)) + ", as link_kind has it"
			unmatched = append(unmatched, Item{Subject: "pods of " + o.ref.String(), follows: true}.with(readiness.Waiting, message))
		}
	}
	if len(unmatched) > 0 {
		d.state.parts = append(d.state.parts, newPart(unmatched))
	}
}

func noneMatches(selectors []labels.Set, namespaces sets.Set[string]) string {
	texts := make([]string, len(selectors))
	for i, selector := range selectors {
		texts[i] = selector.String()
	}
	return fmt.Sprintf("none matches %s in namespace %s", strings.Join(texts, " or "), strings.Join(sets.List(namespaces), ", "))
}

func whatWasSearched(m *memory) string {
	names := m.spec.names()
	message := noneMatches(m.spec.Selectors, m.toWatch.pods.Namespaces)
	switch {
	case len(m.pods.elsewhere) > 0:
		return fmt.Sprintf("%s; some do in %s: add that to %s", message, strings.Join(m.pods.elsewhere, ", "), names.PodNamespaces)
	case m.pods.searched:
		return fmt.Sprintf("%s; check %s and %s", message, names.Selectors, names.PodNamespaces)
	}
	return message
}

// withoutHostPods leaves out those that merely stand for a process on this machine.
func (m *memory) withoutHostPods(all []pods.Pod) []pods.Pod {
	if len(m.spec.OnHost) == 0 {
		return all
	}
	isOnHost := func(uid types.UID) bool {
		position, isRoot := m.toWatch.roots[uid]
		return isRoot && m.objects[position].onHost
	}
	return slices.DeleteFunc(slices.Clone(all), func(pod pods.Pod) bool { return slices.ContainsFunc(pod.Family, isOnHost) })
}
