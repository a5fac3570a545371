package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/blueprint"
)

// instance is a record and the pods that bear its index.
type instance struct {
	rbg.Instance
	// pods are those that the record asks for, and superseded the others.
	pods, superseded []*corev1.Pod
	// missing are the members that have no pod.
	missing []blueprint.Member
	members map[string]blueprint.Member
	// failure is set while the instance waits out its back-off.
	failure string
}

// gather pairs records with pods, and rebuilds the records that have been lost.
func (p *planner) gather() {
	p.leftovers = map[int32][]*corev1.Pod{}
	for _, pod := range slices.SortedFunc(slices.Values(p.Pods), func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) }) {
		p.leftovers[indexOf(pod)] = append(p.leftovers[indexOf(pod)], pod)
	}
	records := map[int32]rbg.Instance{}
	for _, record := range p.Records {
		records[record.Index] = record
	}
	for index, pods := range p.leftovers {
		record, recorded := records[index]
		found := p.recordOf(index, pods)
		switch {
		case recorded && found.Epoch > record.Epoch:
			record.Epoch, record.Revision = found.Epoch, found.Revision
			records[index] = record
		case recorded || index < 0:
		case index < p.Role.Replicas || len(p.Records) == 0 && !slices.ContainsFunc(pods, terminating):
			records[index] = found
		}
	}
	for _, index := range slices.Sorted(maps.Keys(records)) {
		p.add(records[index])
	}
}

func (p *planner) recordOf(index int32, pods []*corev1.Pod) rbg.Instance {
	record := rbg.Instance{Index: index, Epoch: -1}
	for _, pod := range pods {
		if epoch := epochOf(pod); epoch > record.Epoch || epoch == record.Epoch && revisionOf(pod) == p.Role.Newest.Hash {
			record.Epoch, record.Revision = epoch, revisionOf(pod)
		}
	}
	if _, recorded := slices.BinarySearchFunc(p.Records, index, byIndex); !recorded && slices.ContainsFunc(pods, terminating) {
		// A scale-down was undone. Its deletions are no failure, and are seen through.
		record.Epoch++
	}
	record.Surge = index >= p.Role.Replicas && index < p.Role.Replicas+p.Role.Rollout.MaxSurge && record.Revision == p.Role.Newest.Hash
	return record
}

func byIndex(record rbg.Instance, index int32) int { return cmp.Compare(record.Index, index) }

// find returns the position that an index has, or would have, among the instances.
func (p *planner) find(index int32) (int, bool) {
	return slices.BinarySearchFunc(p.instances, index, func(in *instance, index int32) int { return byIndex(in.Instance, index) })
}

func (p *planner) add(record rbg.Instance) {
	in := &instance{Instance: record, pods: p.leftovers[record.Index]}
	delete(p.leftovers, record.Index)
	p.sort(in)
	at, _ := p.find(record.Index)
	p.instances = slices.Insert(p.instances, at, in)
}

// drop forgets the instances that match, which has their pods deleted.
func (p *planner) drop(matches func(*instance) bool) {
	p.instances = slices.DeleteFunc(p.instances, func(in *instance) bool {
		dropped := matches(in)
		if pods := slices.Concat(in.pods, in.superseded); dropped && len(pods) > 0 {
			p.leftovers[in.Index] = pods
		}
		return dropped
	})
}

// sort divides an instance's pods by its record. It is called whenever that changes.
func (p *planner) sort(in *instance) {
	all, revision := slices.Concat(in.pods, in.superseded), p.revision(in.Revision)
	in.pods, in.superseded, in.missing, in.members = nil, nil, nil, map[string]blueprint.Member{}
	if revision != nil {
		in.missing = p.Role.Members(revision, in.Index)
	}
	for _, member := range in.missing {
		in.members[member.Name] = member
	}
	present := map[string]bool{}
	for _, pod := range all {
		_, wanted := in.members[pod.Name]
		if (wanted || revision == nil) && epochOf(pod) == in.Epoch && p.difference(revisionOf(pod), in.Revision) < blueprint.Structure {
			in.pods, present[pod.Name] = append(in.pods, pod), true
		} else {
			in.superseded = append(in.superseded, pod)
		}
	}
	in.missing = slices.DeleteFunc(in.missing, func(member blueprint.Member) bool { return present[member.Name] })
}

// whole means that the instance has all its pods, and no others.
func (in *instance) whole() bool {
	return len(in.pods) > 0 && len(in.missing)+len(in.superseded) == 0 && !slices.ContainsFunc(in.pods, terminating)
}

func (p *planner) whollyAt(in *instance, hash string) bool {
	return len(in.pods) > 0 && len(in.superseded) == 0 && !slices.ContainsFunc(in.pods, func(pod *corev1.Pod) bool { return revisionOf(pod) != hash })
}

// awaitsImages reports whether a pod's images have yet to be patched.
func (p *planner) awaitsImages(in *instance, pod *corev1.Pod) bool {
	return p.difference(revisionOf(pod), in.Revision) == blueprint.Images
}

// changingImages lasts from the decision to update in place until the new containers run.
func (p *planner) changingImages(in *instance) bool {
	return slices.ContainsFunc(in.pods, func(pod *corev1.Pod) bool {
		return p.awaitsImages(in, pod) || condition(pod, rbg.InPlaceUpdateReady).Status == corev1.ConditionFalse
	})
}

// readiness is all that a ready pod shows. Ready alone would lag behind the gates by the kubelet's delay.
var readiness = []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady, rbg.InPlaceUpdateReady, rbg.InstancePodReady}

// ready is false from the moment that the record dooms a pod, so that no rollout counts on it.
func (p *planner) ready(in *instance) bool {
	return in.whole() && !p.changingImages(in) && !slices.ContainsFunc(in.pods, func(pod *corev1.Pod) bool { return !runningWith(pod, readiness...) })
}

func (p *planner) available(in *instance) bool {
	if !p.ready(in) {
		return false
	}
	var since time.Time
	for _, pod := range in.pods {
		for _, kind := range readiness {
			if changed := condition(pod, kind).LastTransitionTime.Time; changed.After(since) {
				since = changed
			}
		}
	}
	return p.elapsed(since, p.Role.Rollout.MinReady)
}

func (p *planner) unreadySince(in *instance) time.Time {
	since := p.Now
	for _, pod := range in.pods {
		for _, kind := range readiness {
			c := condition(pod, kind)
			if changed := cmp.Or(c.LastTransitionTime, pod.CreationTimestamp).Time; c.Status != corev1.ConditionTrue && changed.Before(since) {
				since = changed
			}
		}
	}
	return since
}

func (in *instance) hindrance() string {
	if in.failure != "" {
		return in.failure + ", and its instance waits to be recreated"
	}
	for _, pod := range in.pods {
		if cause := trouble(pod); cause != "" {
			return "pod " + pod.Name + ": " + cause
		}
	}
	return ""
}
