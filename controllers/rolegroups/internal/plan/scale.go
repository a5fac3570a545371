package plan

import (
	"slices"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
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

func (p *planner) scaleUp() {
	mayAdd := !p.Held
	for index := range p.Role.Replicas {
		at, exists := p.find(index)
		if !exists && mayAdd {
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
