package desired

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// Role is a role with its defaults filled in and its templates rendered.
type Role struct {
	Name         string
	Replicas     int32
	Dependencies []string
	// Ordered adds and removes one instance at a time.
	Ordered  bool
	Rollout  Rollout
	Restarts Restarts
	// Newest is the revision that the spec describes.
	Newest *Revision
	// Plain lacks what topology, profiles, discovery and ports add. The first release, which ignored those, stored it.
	Plain *Revision
	// MissingProfile says why a profile cannot be used. Newest is then the latest that is stored, or else Plain.
	MissingProfile error

	group *Group
	spec  rbg.Role
	// warnings are those that rendering has found.
	warnings []string
}

// Rollout holds a role's update settings, with percentages resolved.
type Rollout struct {
	Type                                rbg.UpdateType
	MaxUnavailable, MaxSurge, Partition int32
	Paused                              bool
	Grace, MinReady                     time.Duration
}

// Restarts says whether a failed pod has its instance recreated, and how soon again.
type Restarts struct {
	Recreate            bool
	BaseDelay, MaxDelay time.Duration
}

func (g *Group) buildRole(spec rbg.Role) (*Role, error) {
	role := &Role{
		Name: spec.Name, Replicas: ptr.Deref(spec.Replicas, 1), Dependencies: spec.Dependencies,
		Ordered: spec.PodManagementPolicy == rbg.OrderedReady, Restarts: restartsOf(spec), group: g, spec: spec,
	}
	var rolloutErr error
	role.Rollout, rolloutErr = rolloutOf(spec, role.Replicas)
	return role, cmp.Or(rolloutErr, role.render())
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

func restartsOf(spec rbg.Role) Restarts {
	var given rbg.Restarts
	if pattern := spec.LeaderWorkerPattern; pattern != nil {
		given = pattern.Restarts
	} else if pattern := spec.CustomComponentsPattern; pattern != nil {
		given = pattern.Restarts
	}
	config := ptr.Deref(given.RestartPolicyConfig, rbg.RestartPolicyConfig{})
	return Restarts{
		Recreate:  spec.StandalonePattern == nil && cmp.Or(config.Type, given.RestartPolicy, spec.RestartPolicy) != rbg.RestartNone,
		BaseDelay: seconds(ptr.Deref(config.BaseDelaySeconds, 30)),
		MaxDelay:  seconds(ptr.Deref(config.MaxDelaySeconds, 600)),
	}
}

func rolloutOf(spec rbg.Role, replicas int32) (Rollout, error) {
	given := ptr.Deref(ptr.Deref(spec.RolloutStrategy, rbg.RolloutStrategy{}).RollingUpdate, rbg.RollingUpdate{})
	var problems []error
	amount := func(field string, value *intstr.IntOrString, fallback int32, roundUp bool) int32 {
		value = cmp.Or(value, new(intstr.FromInt32(fallback)))
		n, err := intstr.GetScaledValueFromIntOrPercent(value, int(replicas), roundUp)
		if err != nil || n < 0 || value.Type == intstr.String && validation.IsValidPercent(value.StrVal) != nil {
			problems = append(problems, fmt.Errorf("rolloutStrategy.rollingUpdate.%s: %q is neither a count nor a percentage; write 2 or \"25%%\"", field, value))
		}
		return int32(min(n, math.MaxInt32))
	}
	rollout := Rollout{
		Type:           cmp.Or(given.Type, rbg.InPlaceIfPossible),
		MaxUnavailable: min(amount("maxUnavailable", given.MaxUnavailable, 1, false), replicas),
		MaxSurge:       min(amount("maxSurge", given.MaxSurge, 0, true), replicas),
		Partition:      amount("partition", given.Partition, 0, false),
		Paused:         given.Paused,
		Grace:          seconds(ptr.Deref(given.InPlaceUpdateStrategy, rbg.InPlaceUpdateStrategy{}).GracePeriodSeconds),
		MinReady:       seconds(spec.MinReadySeconds),
	}
	if rollout.MaxSurge == 0 {
		rollout.MaxUnavailable = max(rollout.MaxUnavailable, 1)
	}
	return rollout, errors.Join(problems...)
}

func (r *Role) qualifiedName() string { return r.group.source.Name + "-" + r.Name }

func (r *Role) serviceName() string { return "s-" + r.qualifiedName() }

// labels are those of everything that belongs to the role.
func (r *Role) labels() map[string]string {
	return map[string]string{rbg.GroupNameLabel: r.group.source.Name, rbg.RoleNameLabel: r.Name}
}
