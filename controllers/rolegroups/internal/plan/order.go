package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

func componentOf(pod *corev1.Pod) string { return pod.Labels[rbg.ComponentNameLabel] }

// awaited names a component that must be ready before a missing pod is created, if there is one. It goes by
// ContainersReady, since a pod's Ready waits for the whole instance.
func (p *planner) awaited(in *instance, member desired.Member) string {
	for _, earlier := range p.revision(in.Revision).StartAfter(member.Component()) {
		absent := slices.ContainsFunc(in.missing, func(other desired.Member) bool { return other.Component() == earlier })
		unready := slices.ContainsFunc(in.pods, func(pod *corev1.Pod) bool {
			return in.members[pod.Name].Component() == earlier && (terminating(pod) || !runningWith(pod, corev1.ContainersReady))
		})
		if absent || unready {
			return earlier
		}
	}
	return ""
}

// creatable returns the missing pods that wait for no component and no port.
func (p *planner) creatable(in *instance) []desired.Member {
	return slices.DeleteFunc(slices.Clone(in.missing), func(member desired.Member) bool { return in.lacksPorts || p.awaited(in, member) != "" })
}

func (p *planner) awaitedComponent(in *instance) string {
	for _, member := range in.missing {
		if earlier := p.awaited(in, member); earlier != "" {
			return fmt.Sprintf("pod %s waits for component %s", member.Name, earlier)
		}
	}
	return ""
}

// tearDown deletes those of one instance's pods that wait for none of the others, by their own revisions.
func tearDown(pods []*corev1.Pod, revision func(hash string) *desired.Revision) (steps []Step) {
	present := map[string]bool{}
	for _, pod := range pods {
		present[componentOf(pod)] = true
	}
	for _, pod := range pods {
		// One revision decides for all, since the orders of two could form a cycle.
		first := revision(revisionOf(pods[0])).DeleteAfter(componentOf(pod))
		if !terminating(pod) && !slices.ContainsFunc(first, func(component string) bool { return present[component] }) {
			steps = append(steps, Step{Before: pod})
		}
	}
	return steps
}

// RemoveRole takes the next steps in deleting the pods of a role that the spec no longer has.
func RemoveRole(pods []*corev1.Pod, revisions map[string]*desired.Revision) (steps []Step) {
	instances := byIndex(pods)
	for _, index := range slices.Sorted(maps.Keys(instances)) {
		steps = append(steps, tearDown(instances[index], func(hash string) *desired.Revision { return revisions[hash] })...)
	}
	return steps
}

// byIndex gives each instance's pods in the order of their names.
func byIndex(pods []*corev1.Pod) map[int32][]*corev1.Pod {
	instances := map[int32][]*corev1.Pod{}
	for _, pod := range slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) }) {
		instances[indexOf(pod)] = append(instances[indexOf(pod)], pod)
	}
	return instances
}
