package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/controllers/rolegroups/internal/coordinate"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// Group plans one pass over all the roles, and returns their outcomes by name. It gives each role the rollout that the policy says.
func Group(group *desired.Group, policy coordinate.Policy, inputOf func(*desired.Role) Input) map[string]Outcome {
	planners := map[string]*planner{}
	states := map[string]coordinate.State{}
	for _, role := range group.Roles {
		role.Rollout = policy.Rollout(role)
		planners[role.Name] = observe(inputOf(role), policy.PacesUpdates(role.Name))
		if policy.Names(role.Name) {
			states[role.Name] = planners[role.Name].state()
		}
	}
	growth := policy.GrowthLimits(states)
	update := policy.UpdateLimits(states)

	outcomes := map[string]Outcome{}
	for _, role := range group.StartOrder {
		p := planners[role.Name]
		p.Dependencies = slices.DeleteFunc(slices.Clone(role.Dependencies), func(name string) bool {
			return outcomes[name].Serving || outcomes[name].BatchReady && policy.BatchSuffices(group, role.Name, name)
		})
		p.Held = p.Held || len(p.Dependencies) > 0 || policy.Invalid != nil && policy.Names(role.Name)
		outcomes[role.Name] = p.decide(growth[role.Name], update[role.Name])
	}
	return outcomes
}

func (p *planner) state() coordinate.State {
	start := coordinate.Progress{Role: p.Role.Name, Wanted: p.Role.Replicas}
	state := coordinate.State{Growth: start, Update: start, Scheduled: true, Ready: true}
	state.Update.Finished = true
	for _, in := range p.instances {
		if in.Index >= p.Role.Replicas {
			continue
		}
		state.Growth.Done++
		state.Scheduled = state.Scheduled && in.whole() && every(in.pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
		state.Ready = state.Ready && p.ready(in)
		if p.begun(in) && !in.Updating && p.available(in) {
			state.Update.Done++
		}
		if p.inRollout(in) && (!p.begun(in) || in.Updating) {
			state.Update.Finished = false
		}
	}
	state.Growth.Finished = state.Growth.Done == p.Role.Replicas
	return state
}

// inRollout reports whether an instance is one of those that an update is to reach.
func (p *planner) inRollout(in *instance) bool {
	return in.Index >= p.Role.Rollout.Partition && in.Index < p.Role.Replicas
}

// begun reports whether an instance counts against a limit on updates.
func (p *planner) begun(in *instance) bool {
	return p.inRollout(in) && in.Revision == p.Role.Newest.Hash
}
