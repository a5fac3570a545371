package api

import (
	"k8s.io/apimachinery/pkg/util/sets"
)

// Resources holds all that Tilt shows, by name.
type Resources map[string]UIResource

// ByName indexes resources.
func ByName(all []UIResource) Resources {
	shown := Resources{}
	for _, resource := range all {
		shown[resource.Metadata.Name] = resource
	}
	return shown
}

// WaitsFor reports whether a resource cannot start before target is green. To wait for it in turn would be a deadlock.
func (shown Resources) WaitsFor(name, target string) bool {
	return shown.awaited(name).Has(target)
}

// awaited returns the resources that have to be green before one starts, at any depth.
func (shown Resources) awaited(name string) sets.Set[string] {
	found := sets.New[string]()
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		waiting := shown[queue[0]].Status.Waiting
		if waiting.Reason != "waiting-for-dep" { // any other hold passes by itself
			continue
		}
		for _, on := range waiting.On {
			if !found.Has(on.Name) {
				found.Insert(on.Name)
				queue = append(queue, on.Name)
			}
		}
	}
	return found
}

// IsComingUp reports whether a resource is not green yet, and will start with no need of a person, or of the resource called without.
func (shown Resources) IsComingUp(name, without string) bool {
	status := shown[name].Status
	applied := status.UpdateStatus == "ok" || status.UpdateStatus == "not_applicable"
	if applied && status.RuntimeStatus == "ok" || status.UpdateStatus == "ok" && status.RuntimeStatus == "not_applicable" {
		return false
	}
	for needed := range shown.awaited(name).Insert(name) {
		resource, exists := shown[needed]
		idle := resource.StartsByHand() && resource.Status.LastDeployTime.IsZero()
		if !exists || needed == without || idle || resource.Status.DisableStatus.State == "Disabled" {
			return false
		}
	}
	return true
}
