package plan

import (
	"slices"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

func (p *planner) surplus(in *instance) bool { return in.Index >= p.Role.Replicas && !in.Surge }

func (p *planner) scaleDown() {
	if !p.Role.Ordered {
		p.drop(p.surplus)
		return
	}
	for _, highest := range slices.Backward(slices.Clone(p.instances)) {
		if p.surplus(highest) && len(p.leftovers) == 0 {
			p.drop(func(in *instance) bool { return in == highest })
		}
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

// revisionForNew keeps a new instance below the partition on the revision of the one before it.
func (p *planner) revisionForNew(index int32, at int) string {
	if index < p.Role.Rollout.Partition && at > 0 && p.revision(p.instances[at-1].Revision) != nil {
		return p.instances[at-1].Revision
	}
	return p.Role.Newest.Hash
}
