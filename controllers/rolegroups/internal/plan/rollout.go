package plan

import (
	"slices"
	"time"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/blueprint"
)

// writeOffAfter is how long an outdated instance must be unready before it is updated whatever the budget.
const writeOffAfter = 10 * time.Second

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
	case len(in.pods) == 0, rollout.Type == rbg.RecreatePod && difference != blueprint.Same:
		return recreate
	case difference <= blueprint.Metadata:
		return relabel
	case difference == blueprint.Images:
		return changeImages
	case rollout.Type == rbg.InPlaceOnly:
		return blocked
	}
	return recreate
}

func (p *planner) roll() {
	for _, in := range p.instances {
		if p.revision(in.Revision) == nil && (!in.whole() || slices.ContainsFunc(in.pods, failed)) {
			p.update(in, recreate) // nothing is left to rebuild its pods from
		}
		in.Updating = in.Updating && !(p.whollyAt(in, in.Revision) && p.ready(in))
	}
	if !p.Held && !p.Role.Rollout.Paused {
		p.addSurge()
		p.startUpdates()
	}
	p.dropSurge()
	p.Rollout = p.rolloutReason()
}

// spare is how many of the instances that count could be taken down.
func (p *planner) spare(counts func(*instance) bool) int32 {
	spare := p.Role.Rollout.MaxUnavailable - p.Role.Replicas
	for _, in := range p.instances {
		if counts(in) && p.available(in) {
			spare++
		}
	}
	return spare
}

func (p *planner) startUpdates() {
	if !slices.ContainsFunc(p.instances, func(in *instance) bool { return p.method(in) != leave }) {
		return
	}
	spare := p.spare(func(in *instance) bool { return !p.surplus(in) })
	for _, in := range slices.Backward(p.instances) {
		switch how := p.method(in); {
		case how == leave, how == blocked:
		case how == relabel, len(in.pods) == 0:
			p.update(in, how)
		case !p.ready(in):
			if p.elapsed(p.unreadySince(in), writeOffAfter) {
				p.update(in, how)
			}
		case p.available(in) && spare > 0:
			spare--
			p.update(in, how)
		}
	}
}

func (p *planner) update(in *instance, how method) {
	in.Revision, in.Updating = p.Role.Newest.Hash, true
	if how == recreate {
		in.Epoch, in.failure = in.Epoch+1, ""
	}
	p.sort(in)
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
		if _, exists := p.find(index); !exists && p.leftovers[index] == nil {
			p.add(rbg.Instance{Index: index, Revision: p.Role.Newest.Hash, Surge: true})
			wanted--
		}
	}
}

// dropSurge waits until the others can do without.
func (p *planner) dropSurge() {
	surge := func(in *instance) bool { return in.Surge }
	desired := func(in *instance) bool { return in.Index < p.Role.Replicas }
	if !slices.ContainsFunc(p.instances, surge) || p.disruptions() > 0 {
		return
	}
	if !slices.ContainsFunc(p.instances, func(in *instance) bool { return desired(in) && in.Index >= p.Role.Rollout.Partition && !p.available(in) }) {
		needed := p.spare(desired) < 0
		p.drop(func(in *instance) bool { return in.Surge && !(needed && p.ready(in)) })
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
