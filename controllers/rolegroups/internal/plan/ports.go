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

func (p *planner) recallPorts() {
	p.ports = map[rbg.PortOwner]int32{}
	for _, port := range slices.Concat(p.portsOnPods(), p.Ports) {
		p.ports[port.PortOwner] = port.Number
	}
}

func (p *planner) portsOnPods() (ports []rbg.AllocatedPort) {
	for _, pod := range p.Pods {
		ports = append(ports, PortsOf(pod)...)
	}
	return ports
}

// assignPorts gives each instance all its ports, or none. A number stays for as long as its owner is wanted.
func (p *planner) assignPorts() {
	kept := map[rbg.PortOwner]bool{}
	// Or it could be taken back from a terminating pod just as another group draws it.
	for _, port := range p.portsOnPods() {
		kept[port.PortOwner] = true
	}
	for _, owner := range p.Role.Newest.Ports(0) {
		kept[owner] = kept[owner] || owner.RoleScoped
	}
	for _, in := range p.instances {
		revision := p.revision(in.Revision)
		if revision == nil {
			continue
		}
		owners := revision.Ports(in.Index)
		in.lacksPorts = !p.allocate(owners)
		for _, owner := range owners {
			kept[owner] = true
		}
	}
	for owner, number := range p.ports {
		if kept[owner] {
			p.Status.Ports = append(p.Status.Ports, rbg.AllocatedPort{PortOwner: owner, Number: number})
		}
	}
	slices.SortFunc(p.Status.Ports, func(a, b rbg.AllocatedPort) int { return cmp.Compare(a.Number, b.Number) })
}

// allocate takes no number unless there are enough, or two groups could each hold a part of what both need.
func (p *planner) allocate(owners []rbg.PortOwner) bool {
	drawn := map[rbg.PortOwner]int32{}
	for _, owner := range owners {
		if p.ports[owner] != 0 || drawn[owner] != 0 {
			continue
		}
		number, found := p.FreePort()
		if !found {
			p.PortsExhausted = true
			return false
		}
		drawn[owner] = number
	}
	maps.Copy(p.ports, drawn)
	return true
}
