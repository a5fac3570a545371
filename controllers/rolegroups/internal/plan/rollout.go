package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/coordinate"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// forceUpdateAfter is how long an outdated instance must be unready before it is updated whatever the budget.
const forceUpdateAfter = 10 * time.Second

// method is how an instance gets to the newest revision.
type method int

const (
	leave method = iota
	relabel
	changeImages
	recreate
	blocked
)

func (p *planner) method(in *instance) method {
	rollout := p.Role.Rollout
	switch difference := p.difference(in.Revision, p.Role.Newest.Hash); {
	case in.Revision == p.Role.Newest.Hash, in.Index < rollout.Partition, p.surplus(in):
		return leave
	case len(in.pods) == 0, rollout.Type == rbg.RecreatePod && difference != desired.Same:
		return recreate
	case difference <= desired.Metadata:
		return relabel
	case difference == desired.Images:
		return changeImages
	case rollout.Type == rbg.InPlaceOnly:
		return blocked
	}
	return recreate
}

// trackUpdate keeps Updating set until the instance is ready on the revision of its record.
func (p *planner) trackUpdate(in *instance) {
	if p.revision(in.Revision) == nil && (!in.whole() || slices.ContainsFunc(in.pods, failed)) {
		p.update(in, recreate) // nothing is left to rebuild its pods from
	}
	underway := p.changingImages(in) || slices.ContainsFunc(in.pods, func(pod *corev1.Pod) bool {
		return p.awaitsRevision(in, pod) || p.restartDue(pod)
	})
	// A role whose last instance is ready but not yet available would seem to have finished, and let the others go on.
	in.Updating = underway || in.Updating && (!p.ready(in) || p.paced && !p.available(in))
}

// spare is how many available instances could be taken down.
func (p *planner) spare() int32 {
	spare := p.Role.Rollout.MaxUnavailable - p.Role.Replicas
	for _, in := range p.instances {
		if !p.surplus(in) && p.available(in) {
			spare++
		}
	}
	return spare
}

func (p *planner) startUpdates(limit *coordinate.Limit) {
	if every(p.instances, func(in *instance) bool { return p.method(in) == leave }) {
		return
	}
	spare := p.spare()
	room := p.room(limit, p.begun)
	higherWaits := false
	for _, in := range slices.Backward(p.instances) {
		how := p.method(in)
		ready, available := p.ready(in), p.available(in)
		switch {
		case how == leave, how == blocked:
		case len(in.pods) > 0 && !ready && p.elapsed(p.unreadySince(in), forceUpdateAfter):
			p.update(in, how)
		case room <= 0 && p.inRollout(in):
			p.UpdateLimit = limit
		case how == relabel, len(in.pods) == 0:
			p.update(in, how)
		case available && spare > 0:
			spare--
			p.update(in, how)
		case !available && !higherWaits && (spare > 0 || spare == 0 && ready):
			p.update(in, how) // the budget has allowed for it already
		default:
			higherWaits = true
		}
		if how != leave && p.begun(in) {
			room--
		}
	}
}

func (p *planner) update(in *instance, how method) {
	// No pod is given up for one that would wait for a port.
	if len(in.pods) > 0 && !p.allocate(p.Role.Newest.Ports(in.Index)) {
		return
	}
	in.Revision, in.Updating = p.Role.Newest.Hash, true
	if how == recreate {
		p.recreate(in)
	} else {
		p.match(in)
	}
}

// disruptions counts the desired instances whose downtime is still to come.
func (p *planner) disruptions() (count int32) {
	for _, in := range p.instances {
		how := p.method(in)
		if in.Index < p.Role.Replicas && (how == changeImages || how == recreate) {
			count++
		}
	}
	return count
}

func (p *planner) addSurge() {
	wanted := min(p.Role.Rollout.MaxSurge, p.disruptions())
	for _, in := range p.instances {
		if in.Surge {
			wanted--
		}
	}
	for index := p.Role.Replicas; wanted > 0 && index < p.Role.Replicas+p.Role.Rollout.MaxSurge; index++ {
		at, exists := p.find(index)
		if !exists && p.leftovers[index] == nil {
			p.add(rbg.Instance{Index: index, Revision: p.Role.Newest.Hash, Surge: true})
			exists = true
			wanted--
		}
		if p.Role.Ordered && (!exists || !p.ready(p.instances[at])) {
			return
		}
	}
}

// retireSurge leaves to scaleDown the surge instances that are no longer wanted, as far as the others can do without them.
func (p *planner) retireSurge() {
	if !slices.ContainsFunc(p.instances, func(in *instance) bool { return in.Surge }) {
		return
	}
	rollout := p.Role.Rollout
	spare := p.spare()
	over := p.disruptions() == 0 && every(p.instances, func(in *instance) bool {
		return in.Index < rollout.Partition || in.Index >= p.Role.Replicas || p.available(in)
	})
	for _, in := range slices.Backward(p.instances) {
		switch wanted := !over && in.Index < p.Role.Replicas+rollout.MaxSurge; {
		case !in.Surge, wanted:
		case !p.ready(in), !p.available(in) && spare >= 0:
			in.Surge = false
		case spare > 0:
			in.Surge = false
			spare--
		}
	}
}

func (p *planner) rolloutReason() string {
	reason := rbg.ReasonUpToDate
	for _, in := range p.instances {
		switch how := p.method(in); {
		case how == blocked:
			return rbg.ReasonUpdateBlocked
		case how != leave && p.Role.Rollout.Paused:
			reason = rbg.ReasonPaused
		case reason == rbg.ReasonUpToDate && (how != leave || in.Surge || in.Updating && in.Index >= p.Role.Rollout.Partition):
			reason = rbg.ReasonUpdating
		}
	}
	return reason
}
