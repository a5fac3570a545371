package plan

import (
	"math"
	"slices"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/coordinate"
)

func (p *planner) surplus(in *instance) bool { return in.Index >= p.Role.Replicas && !in.Surge }

// scaleDown forgets surplus instances, which has their pods deleted.
func (p *planner) scaleDown() {
	for at, in := range slices.Backward(p.instances) {
		if p.Role.Ordered && len(p.leftovers) > 0 {
			return
		}
		if !p.surplus(in) {
			continue
		}
		if pods := slices.Concat(in.pods, in.superseded); len(pods) > 0 {
			p.leftovers[in.Index] = pods
		}
		p.instances = slices.Delete(p.instances, at, at+1)
	}
}

// room is how many more instances a limit allows, given those that count against it.
func (p *planner) room(limit *coordinate.Limit, counts func(*instance) bool) int32 {
	if limit == nil {
		return math.MaxInt32
	}
	room := limit.Instances
	for _, in := range p.instances {
		if counts(in) {
			room--
		}
	}
	return room
}

func (p *planner) scaleUp(limit *coordinate.Limit) {
	mayAdd := !p.Held
	room := p.room(limit, func(in *instance) bool { return in.Index < p.Role.Replicas })
	for index := range p.Role.Replicas {
		at, exists := p.find(index)
		if !exists && room <= 0 {
			p.GrowthLimit = limit
			continue
		}
		if !exists && mayAdd {
			room--
			p.add(rbg.Instance{Index: index, Revision: p.revisionForNew(index, at)})
		} else if !exists {
			continue
		}
		in := p.instances[at]
		in.Surge = false // a scale-up can take one over
		mayAdd = mayAdd && (!p.Role.Ordered || p.ready(in))
	}
}

// revisionForNew keeps a new instance below the partition on the revision of its neighbour there.
func (p *planner) revisionForNew(index int32, at int) string {
	if partition := p.Role.Rollout.Partition; index < partition && len(p.instances) > 0 {
		if neighbour := p.instances[max(at-1, 0)]; neighbour.Index < partition && p.revision(neighbour.Revision) != nil {
			return neighbour.Revision
		}
	}
	return p.Role.Newest.Hash
}
