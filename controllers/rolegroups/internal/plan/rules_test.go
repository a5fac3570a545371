package plan

import (
	"cmp"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/kube/podcondition"
)

// must formats its message only on failure, as it runs millions of times.
func (s *sim) must(holds bool, rule string, subject any) {
	if !holds {
		require.Fail(s.t, rule, "%v\nspec: %+v\nrecords were %+v\nand are %+v", subject, s.spec, s.records, s.last.Status.Instances)
	}
}

func indexed(records []rbg.Instance) map[int32]rbg.Instance {
	found := map[int32]rbg.Instance{}
	for _, record := range records {
		found[record.Index] = record
	}
	return found
}

// checkRules judges the latest outcome, before it is applied, by what the simulation knows and not by the planner's own terms.
func (s *sim) checkRules() {
	instances := map[int32][]*simPod{}
	for _, pod := range s.pods {
		instances[indexOf(pod.Pod)] = append(instances[indexOf(pod.Pod)], pod)
	}
	before, after := indexed(s.records), indexed(s.last.Status.Instances)
	s.checkRecords(before, after)
	s.checkSteps(instances, s.checkAvailability(instances, before, after))
	s.checkGreen(instances)
}

func (s *sim) checkRecords(before, after map[int32]rbg.Instance) {
	for index, record := range after {
		old, known := before[index]
		if !known || record.Surge && !old.Surge { // an index that is scaled down can be reused at once
			s.must(len(before) == 0 || index < s.replicas+s.surge, "an instance is added beyond maxSurge", index)
			continue
		}
		s.must(record.Epoch >= old.Epoch, "an epoch falls", index)
		restarted := record.RestartCount > old.RestartCount || record.Epoch > old.Epoch && record.Revision == old.Revision
		lost := len(s.revisions) < len(s.specs)
		s.must(!restarted || s.hurt[index] || lost && record.RestartCount <= old.RestartCount, "an instance that has not failed is recreated", index)
		s.must(record.Revision == old.Revision || lost || !s.paused && !s.held && index >= s.partition, "an update starts that must not", index)
		if record.Epoch > old.Epoch {
			delete(s.hurt, index)
		}
	}
}

// up means ready by the API's account.
func (s *sim) up(pods []*simPod) bool {
	return len(pods) > 0 && len(pods) == int(max(s.specs[revisionOf(pods[0].Pod)].size, 1)) && every(pods, func(pod *simPod) bool {
		return !terminating(pod.Pod) && pod.is(corev1.PodReady) && pod.is(rbg.InPlaceUpdateReady) && pod.is(rbg.InstancePodReady)
	})
}

// serves means available, and not given up by its record.
func (s *sim) serves(pods []*simPod, record rbg.Instance) bool {
	wanted := s.specs[record.Revision]
	return s.up(pods) && every(pods, func(pod *simPod) bool {
		has := s.specs[revisionOf(pod.Pod)]
		sameImages := has.image == wanted.image && (has.size < 2 || cmp.Or(has.workerImage, has.image) == cmp.Or(wanted.workerImage, wanted.image))
		stranded := s.revisions[record.Revision] == nil || s.revisions[revisionOf(pod.Pod)] == nil // it cannot be patched
		return epochOf(pod.Pod) == record.Epoch && (sameImages || stranded) &&
			s.now.Sub(podcondition.Find(pod.Pod, corev1.PodReady).LastTransitionTime.Time).Seconds() >= float64(s.minReady)
	})
}

// checkAvailability holds at the moment of a decision, since a stored one is carried out whatever happens next.
func (s *sim) checkAvailability(instances map[int32][]*simPod, before, after map[int32]rbg.Instance) (serving map[int32]bool) {
	serving = map[int32]bool{}
	var givenUp []int32
	for index, pods := range instances {
		old, known := before[index]
		if first := pods[0].Pod; !known && index < s.replicas && every(pods, func(pod *simPod) bool { return revisionOf(pod.Pod) == revisionOf(first) }) {
			old, known = rbg.Instance{Revision: revisionOf(first), Epoch: epochOf(first)}, true
		}
		record, kept := after[index]
		failure := len(s.last.Restarted) > 0 && record.Epoch > old.Epoch && record.LastRestartTime != nil && record.LastRestartTime.Time.Equal(s.now)
		if kept && s.serves(pods, record) {
			serving[index] = true
		} else if known && s.serves(pods, old) && !failure && (index < s.replicas || old.Surge) {
			givenUp = append(givenUp, index)
		}
	}
	allowed := s.maxUnavailable
	if s.surge == 0 {
		allowed = max(allowed, 1)
	}
	s.must(len(givenUp) == 0 || len(serving) >= int(s.replicas-allowed), "more than maxUnavailable are taken down", givenUp)
	return serving
}

func (s *sim) checkSteps(instances map[int32][]*simPod, serving map[int32]bool) {
	touched := map[string]bool{}
	for _, step := range s.last.Steps {
		pod := cmp.Or(step.Before, step.After)
		live, siblings := s.pods[pod.Name], instances[indexOf(pod)]
		s.must(!touched[pod.Name], "a pod has two steps", pod.Name)
		touched[pod.Name] = true
		switch {
		case step.Before == nil:
			s.must(live == nil, "a pod is duplicated", pod.Name)
			s.must(every(siblings, func(other *simPod) bool { return epochOf(other.Pod) == epochOf(pod) }), "a replacement comes before the old pods have gone", pod.Name)
		case step.After == nil, podcondition.Find(step.After, rbg.InPlaceUpdateReady).Status == corev1.ConditionFalse:
			s.must(!serving[indexOf(pod)], "an instance that is counted on is taken down", pod.Name)
		}
		if step.Before != nil && step.After != nil && live.image() != step.After.Spec.Containers[0].Image {
			gate := podcondition.Find(pod, rbg.InPlaceUpdateReady)
			drained := gate.Status == corev1.ConditionFalse && s.now.Sub(gate.LastTransitionTime.Time).Seconds() >= float64(s.grace)
			s.must(drained, "an image changes before the pod is drained", pod.Name)
			s.must(!slices.ContainsFunc(siblings, func(other *simPod) bool { return hasBaseline(other.Pod) }), "an image changes in a monitored instance", pod.Name)
		}
	}
}

func (s *sim) checkGreen(instances map[int32][]*simPod) {
	if !s.last.Ready {
		return
	}
	s.must(len(instances) == int(s.replicas), "ready with the wrong number of instances", len(instances))
	for index, pods := range instances {
		s.must(s.up(pods), "ready with an instance that is not", index)
		if index >= s.partition && s.last.Rollout == rbg.ReasonUpToDate {
			s.must(every(pods, func(pod *simPod) bool { return revisionOf(pod.Pod) == s.role.Newest.Hash }), "up to date with an outdated instance", index)
		}
	}
}
