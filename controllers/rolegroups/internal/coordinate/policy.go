package coordinate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// Policy is a CoordinatedPolicy as it bears on one group. The zero value limits nothing.
type Policy struct {
	// Invalid is set for a policy that cannot be followed. The roles that it names then neither grow nor start updates.
	Invalid error
	// Warnings name the parts that have no effect.
	Warnings []string

	named           []string
	scaling, update []rule
}

// rule is one strategy of one entry. Its roles are those that have replicas, and an amount that is not given is nil.
type rule struct {
	name                            string
	roles                           []string
	skew, maxUnavailable, partition *Amount
	awaitsReady                     bool
}

// Read takes the replicas of each of the group's roles.
func Read(spec rbg.PolicySpec, replicas map[string]int32) (p Policy) {
	var problems []error
	for _, entry := range spec.Policies {
		p.named = append(p.named, entry.Roles...)
		if err := p.add(entry, replicas); err != nil {
			problems = append(problems, fmt.Errorf("rule %s: %w", entry.Name, err))
		}
	}
	if len(problems) > 0 {
		return Policy{Invalid: errors.Join(problems...), named: p.named}
	}
	return p
}

func (p *Policy) add(entry rbg.PolicyRule, replicas map[string]int32) error {
	var problems []error
	amount := func(field string, value *intstr.IntOrString) *Amount {
		read, ok := readAmount(value)
		if !ok {
			problems = append(problems, fmt.Errorf("strategy.%s: %q is neither a count nor a percentage up to 100; write 2 or \"25%%\"", field, value))
		}
		return read
	}
	var roles []string
	named := sets.List(sets.New(entry.Roles...))
	for _, role := range named {
		if count, exists := replicas[role]; !exists {
			problems = append(problems, fmt.Errorf("the group has no role %q; add it, or correct the name", role))
		} else if count > 0 {
			roles = append(roles, role)
		}
	}
	if given := entry.Strategy.Scaling; given != nil {
		skew := cmp.Or(amount("scaling.maxSkew", given.MaxSkew), &Amount{100, true})
		p.scaling = append(p.scaling, rule{name: entry.Name, roles: roles, skew: skew, awaitsReady: given.Progression == rbg.OrderReady})
	}
	if given := entry.Strategy.RollingUpdate; given != nil {
		update := rule{
			name: entry.Name, roles: roles, skew: amount("rollingUpdate.maxSkew", given.MaxSkew),
			maxUnavailable: amount("rollingUpdate.maxUnavailable", given.MaxUnavailable), partition: amount("rollingUpdate.partition", given.Partition),
		}
		if len(named) > 1 {
			p.update = append(p.update, update)
		} else {
			p.Warnings = append(p.Warnings, fmt.Sprintf("rule %s: rollingUpdate needs two roles or more, and is ignored", entry.Name))
		}
	}
	return errors.Join(problems...)
}

func readAmount(value *intstr.IntOrString) (_ *Amount, ok bool) {
	if value == nil {
		return nil, true
	}
	if value.Type == intstr.Int {
		return &Amount{Value: value.IntVal}, value.IntVal >= 0
	}
	digits, isPercent := strings.CutSuffix(value.StrVal, "%")
	percent, err := strconv.ParseUint(digits, 10, 8)
	return &Amount{int32(percent), true}, isPercent && err == nil && percent <= 100
}

// Names reports whether any rule has a role.
func (p Policy) Names(role string) bool { return slices.Contains(p.named, role) }

// GrowsInBatches reports whether some instances are created only once others are scheduled.
func (p Policy) GrowsInBatches() bool {
	return slices.ContainsFunc(p.scaling, func(r rule) bool { return *r.skew != Amount{100, true} })
}

// PacesUpdates reports whether a role's update and others' wait for each other.
func (p Policy) PacesUpdates(role string) bool {
	return slices.ContainsFunc(p.update, func(r rule) bool { return r.skew != nil && slices.Contains(r.roles, role) })
}

// Rollout is a role's own, with the lowest maxUnavailable and the highest partition that its rules give.
func (p Policy) Rollout(role *desired.Role) desired.Rollout {
	var unavailable, partitions []int32
	for _, r := range p.update {
		if !slices.Contains(r.roles, role.Name) {
			continue
		}
		if r.maxUnavailable != nil {
			unavailable = append(unavailable, r.maxUnavailable.unavailable(role.Replicas))
		}
		if r.partition != nil {
			partitions = append(partitions, r.partition.partition(role.Replicas))
		}
	}
	rollout := role.Rollout
	if len(unavailable) > 0 {
		rollout.MaxUnavailable = slices.Min(unavailable)
	}
	if rollout.MaxSurge == 0 {
		rollout.MaxUnavailable = max(rollout.MaxUnavailable, 1)
	}
	if len(partitions) > 0 {
		rollout.Partition = slices.Max(partitions)
	}
	return rollout
}

// BatchSuffices reports whether a role's dependency is met once that one's current batch is ready. That is so where
// the dependency's growth waits for the role, directly or through others, since the two would otherwise deadlock.
func (p Policy) BatchSuffices(group *desired.Group, role, dependency string) bool {
	if len(p.scaling) == 0 {
		return false
	}
	waitsFor := map[string][]string{}
	for _, other := range group.Roles {
		waitsFor[other.Name] = slices.Clone(other.Dependencies)
	}
	for _, r := range p.scaling {
		for _, name := range r.roles {
			waitsFor[name] = append(waitsFor[name], r.roles...)
		}
	}
	return desired.Reaches(waitsFor, dependency, role)
}

// State is what the rules need to know of a role.
type State struct {
	Growth, Update Progress
	// Scheduled and Ready say that every instance that exists is so.
	Scheduled, Ready bool
}

// Limit bounds the instances that a role has, or has begun to update.
type Limit struct {
	Instances int32
	// Rule sets it, and Awaited is the role that has to move for it to rise.
	Rule, Awaited string
}

// Limits holds the lowest of each role that has any.
type Limits map[string]*Limit

func (l Limits) lower(role string, limit Limit) {
	if l[role] == nil || limit.Instances < l[role].Instances {
		l[role] = &limit
	}
}

// GrowthLimits takes the state of each role that the policy names.
func (p Policy) GrowthLimits(states map[string]State) Limits {
	limits := Limits{}
	for _, r := range p.scaling {
		r.limit(limits, func(role string) Progress { return states[role].Growth })
		unsettled := slices.IndexFunc(r.roles, func(role string) bool {
			state := states[role]
			return !state.Growth.Finished && (!state.Scheduled || r.awaitsReady && !state.Ready)
		})
		if unsettled < 0 {
			continue
		}
		for _, role := range r.roles {
			limits.lower(role, Limit{states[role].Growth.Done, r.name, r.roles[unsettled]})
		}
	}
	return limits
}

// UpdateLimits takes the state of each role that the policy names.
func (p Policy) UpdateLimits(states map[string]State) Limits {
	limits := Limits{}
	for _, r := range p.update {
		r.limit(limits, func(role string) Progress { return states[role].Update })
	}
	return limits
}

func (r rule) limit(limits Limits, progressOf func(role string) Progress) {
	var roles []Progress
	for _, role := range r.roles {
		roles = append(roles, progressOf(role))
	}
	last, unfinished := slowest(roles)
	if r.skew == nil || !unfinished {
		return
	}
	for _, role := range roles {
		limits.lower(role.Role, Limit{allowed(role, last, *r.skew), r.name, last.Role})
	}
}
