package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
	"github.com/crdlink/crdlink/internal/kube/podcondition"
)

// instance is a record and the pods that bear its index.
type instance struct {
	rbg.Instance
	// pods are those that the record asks for, and superseded the others.
	pods, superseded []*corev1.Pod
	// missing are the members that have no pod.
	missing []desired.Member
	members map[string]desired.Member
	// failure is set while the instance waits out its back-off.
	failure string
	// lacksPorts keeps its pods from being created.
	lacksPorts bool
}

// match divides an instance's pods by its record. It is called whenever that changes.
func (p *planner) match(in *instance) {
	all := slices.Concat(in.pods, in.superseded)
	revision := p.revision(in.Revision)
	in.pods = nil
	in.superseded = nil
	in.missing = nil
	in.members = map[string]desired.Member{}
	if revision != nil {
		in.missing = p.Role.Members(revision, in.Index)
	}
	for _, member := range in.missing {
		in.members[member.Name] = member
	}
	present := map[string]bool{}
	for _, pod := range all {
		_, named := in.members[pod.Name]
		fits := revision == nil || named && p.difference(revisionOf(pod), in.Revision) < desired.Structure
		if fits && epochOf(pod) == in.Epoch {
			in.pods = append(in.pods, pod)
			present[pod.Name] = true
		} else {
			in.superseded = append(in.superseded, pod)
		}
	}
	in.missing = slices.DeleteFunc(in.missing, func(member desired.Member) bool { return present[member.Name] })
}

// recreate dooms all of an instance's pods.
func (p *planner) recreate(in *instance) {
	in.Epoch++
	in.failure = ""
	p.match(in)
}

// whole means that the instance has all its pods, and no others.
func (in *instance) whole() bool { return len(in.missing)+len(in.superseded) == 0 && complete(in.pods) }

func (in *instance) whollyAt(hash string) bool {
	return len(in.pods) > 0 && len(in.superseded) == 0 && every(in.pods, func(pod *corev1.Pod) bool { return revisionOf(pod) == hash })
}

// ready is false from the moment that the record dooms a pod, so that no rollout counts on it.
func (p *planner) ready(in *instance) bool {
	return in.whole() && !p.changingImages(in) && every(in.pods, podReady)
}

// available means that a rollout can rely on the instance: it has been ready for long enough, and is not about to restart.
func (p *planner) available(in *instance) bool {
	if !p.ready(in) || in.failure != "" || slices.ContainsFunc(in.pods, p.restartDue) {
		return false
	}
	var since time.Time
	for _, pod := range in.pods {
		for _, kind := range readiness {
			if changed := podcondition.Find(pod, kind).LastTransitionTime.Time; changed.After(since) {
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
			c := podcondition.Find(pod, kind)
			if changed := cmp.Or(c.LastTransitionTime, pod.CreationTimestamp).Time; c.Status != corev1.ConditionTrue && changed.Before(since) {
				since = changed
			}
		}
	}
	return since
}

func (in *instance) blocker() string {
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
