package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// PortsOf returns the allocated ports that a pod knows of.
func PortsOf(pod *corev1.Pod) (ports []rbg.AllocatedPort) {
	if text, found := pod.Annotations[portsAnnotation]; !found || json.Unmarshal([]byte(text), &ports) != nil {
		return nil
	}
	return ports
}

// assignPorts gives each instance all its ports, or none. A number stays for as long as its owner is wanted.
func (p *planner) assignPorts() {
	known := map[rbg.PortOwner]int32{}
	for _, pod := range p.Pods {
		for _, port := range PortsOf(pod) {
			known[port.PortOwner] = port.Number
		}
	}
	for _, port := range p.Input.Ports {
		known[port.PortOwner] = port.Number
	}
	p.ports = map[rbg.PortOwner]int32{}
	keep := func(owner rbg.PortOwner) {
		if number, exists := known[owner]; exists && p.ports[owner] == 0 {
			p.ports[owner] = number
			p.Status.Ports = append(p.Status.Ports, rbg.AllocatedPort{PortOwner: owner, Number: number})
		}
	}
	for _, owner := range p.Role.Newest.Ports(0) {
		if owner.RoleScoped {
			keep(owner)
		}
	}
	for _, in := range p.instances {
		revision := p.revision(in.Revision)
		if revision == nil {
			continue
		}
		owners := revision.Ports(in.Index)
		in.lacksPorts = !p.allocate(owners, known)
		p.PortsExhausted = p.PortsExhausted || in.lacksPorts
		for _, owner := range owners {
			keep(owner)
		}
	}
	slices.SortFunc(p.Status.Ports, func(a, b rbg.AllocatedPort) int { return cmp.Compare(a.Number, b.Number) })
}

// allocate adds nothing to known unless there are enough numbers, or two groups could each hold a part of what both need.
func (p *planner) allocate(owners []rbg.PortOwner, known map[rbg.PortOwner]int32) bool {
	drawn := map[rbg.PortOwner]int32{}
	for _, owner := range owners {
		if known[owner] != 0 || drawn[owner] != 0 {
			continue
		}
		number, found := p.FreePort()
		if !found {
			return false
		}
		drawn[owner] = number
	}
	maps.Copy(known, drawn)
	return true
}
