package plan

import (
	"cmp"
	"maps"
	"slices"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// gather pairs records with pods, and rebuilds the records that have been lost.
func (p *planner) gather() {
	p.leftovers = byIndex(p.Pods)
	for _, record := range p.Records {
		p.add(p.corrected(record))
	}
	for _, index := range slices.Sorted(maps.Keys(p.leftovers)) {
		// Beyond replicas, pods with no record were scaled down, unless all the records are lost.
		recordLost := len(p.Records) == 0 && !slices.ContainsFunc(p.leftovers[index], terminating)
		if index >= 0 && (index < p.Role.Replicas || recordLost) {
			p.rebuild(index)
		}
	}
}

// corrected lets the pods overrule a record that cannot account for them.
func (p *planner) corrected(record rbg.Instance) rbg.Instance {
	for _, pod := range p.leftovers[record.Index] {
		// An update in place cannot go on from a revision that is lost.
		if epoch := epochOf(pod); epoch > record.Epoch || epoch == record.Epoch && p.revision(revisionOf(pod)) == nil {
			record.Epoch = epoch
			record.Revision = revisionOf(pod)
		}
	}
	return record
}

func (p *planner) rebuild(index int32) {
	// As surge, an instance beyond replicas stays for as long as a rollout needs it.
	record := rbg.Instance{Index: index, Epoch: -1, Surge: index >= p.Role.Replicas}
	for _, pod := range p.leftovers[index] {
		if epoch := epochOf(pod); epoch > record.Epoch || epoch == record.Epoch && revisionOf(pod) == p.Role.Newest.Hash {
			record.Epoch = epoch
			record.Revision = revisionOf(pod)
		}
	}
	// A scale-down may have been undone. Its deletions are no failure, and are seen through.
	if in := p.add(p.corrected(record)); every(in.pods, terminating) || !in.whole() && p.failure(in) != "" {
		p.recreate(in)
	}
}

// find returns the position that an index has, or would have, among the instances.
func (p *planner) find(index int32) (int, bool) {
	return slices.BinarySearchFunc(p.instances, index, func(in *instance, index int32) int { return cmp.Compare(in.Index, index) })
}

func (p *planner) add(record rbg.Instance) *instance {
	at, exists := p.find(record.Index)
	if !exists {
		p.instances = slices.Insert(p.instances, at, &instance{Instance: record, pods: p.leftovers[record.Index]})
		p.match(p.instances[at])
		delete(p.leftovers, record.Index)
	}
	return p.instances[at]
}
