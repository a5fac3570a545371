package plan

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/coordinate"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// groupSim is a group under a policy, with a sim for each role's pods.
type groupSim struct {
	t            *rapid.T
	names        []string
	sims         map[string]*sim
	dependencies map[string][]string
	policy       rbg.PolicySpec
	now          time.Time
}

func drawGroup(t *rapid.T) *groupSim {
	g := &groupSim{t: t, names: []string{"a", "b", "c", "d"}[:rapid.IntRange(2, 4).Draw(t, "roles")], sims: map[string]*sim{}, dependencies: map[string][]string{}, now: time.Unix(1e9, 0)}
	for i, name := range g.names {
		g.sims[name] = newSim(t, spec{
			replicas: rapid.Int32Range(0, 7).Draw(t, "replicas"), maxUnavailable: rapid.Int32Range(1, 3).Draw(t, "maxUnavailable"),
			surge: rapid.Int32Range(0, 1).Draw(t, "surge"), ordered: rapid.Bool().Draw(t, "ordered"), minReady: rapid.Int32Range(0, 1).Draw(t, "minReady"),
		})
		if i > 0 && rapid.Bool().Draw(t, "depends") {
			g.dependencies[name] = []string{rapid.SampledFrom(g.names[:i]).Draw(t, "dependency")}
		}
	}
	skew := rapid.SampledFrom([]string{"0", "1", "2", "0%", "1%", "20%", "34%", "100%"})
	for i := range rapid.IntRange(1, 3).Draw(t, "rules") {
		g.policy.Policies = append(g.policy.Policies, rbg.PolicyRule{
			Name: fmt.Sprint(i), Roles: rapid.Permutation(g.names).Draw(t, "order")[:rapid.IntRange(2, len(g.names)).Draw(t, "members")],
			Strategy: rbg.PolicyStrategy{
				Scaling:       &rbg.CoordinatedScaling{MaxSkew: new(intstr.Parse(skew.Draw(t, "scaling"))), Progression: rapid.SampledFrom([]string{"", rbg.OrderReady}).Draw(t, "progression")},
				RollingUpdate: &rbg.CoordinatedUpdate{MaxSkew: new(intstr.Parse(skew.Draw(t, "update")))},
			},
		})
	}
	return g
}

func (g *groupSim) pass() map[string]Outcome {
	source := &rbg.RoleBasedGroup{}
	source.Name = "g"
	replicas := map[string]int32{}
	for _, name := range g.names {
		role := g.sims[name].group().Spec.Roles[0]
		role.Name = name
		role.Dependencies = g.dependencies[name]
		source.Spec.Roles = append(source.Spec.Roles, role)
		replicas[name] = *role.Replicas
	}
	group, err := desired.Build(source, desired.Surroundings{})
	require.NoError(g.t, err)
	outcomes := Group(group, coordinate.Read(g.policy, replicas), func(role *desired.Role) Input {
		s := g.sims[role.Name]
		s.role = role
		s.built = s.spec
		s.now = g.now
		return s.input()
	})
	g.checkSkew(outcomes)
	for name, s := range g.sims {
		s.records = outcomes[name].Status.Instances
		for _, step := range outcomes[name].Steps {
			s.take(step)
		}
	}
	return outcomes
}

// count is the number of a role's desired instances that hold.
func (s *sim) count(records []rbg.Instance, holds func(rbg.Instance) bool) (count int64) {
	for _, record := range records {
		if record.Index < s.replicas && holds(record) {
			count++
		}
	}
	return count
}

// checkSkew works in fractions of its own. A role that moves stays within the skew of each role that has yet to finish.
func (g *groupSim) checkSkew(outcomes map[string]Outcome) {
	exists := func(*sim) func(rbg.Instance) bool { return func(rbg.Instance) bool { return true } }
	begun := func(s *sim) func(rbg.Instance) bool {
		return func(record rbg.Instance) bool { return record.Revision == s.role.Newest.Hash }
	}
	done := func(s *sim) func(rbg.Instance) bool {
		return func(record rbg.Instance) bool {
			pod := s.pods[s.role.InstanceName(record.Index)]
			return pod != nil && pod.is(corev1.PodReady) && revisionOf(pod.Pod) == s.role.Newest.Hash
		}
	}
	check := func(roles []string, skew *intstr.IntOrString, moved, progress func(*sim) func(rbg.Instance) bool) {
		for _, name := range roles {
			s := g.sims[name]
			before, after := s.count(s.records, moved(s)), s.count(outcomes[name].Status.Instances, moved(s))
			for _, otherName := range roles {
				other := g.sims[otherName]
				if after <= before || other.count(other.records, moved(other)) == int64(other.replicas) {
					continue
				}
				share := big.NewRat(other.count(other.records, progress(other)), int64(other.replicas))
				bound := new(big.Rat).Mul(share, big.NewRat(int64(s.replicas), 1))
				percent, _ := intstr.GetScaledValueFromIntOrPercent(skew, 100, false)
				// One less than what it has now must be below the bound, or at it if that one is the slowest's own step.
				lead := big.NewRat(int64(percent), 1)
				if skew.Type == intstr.String {
					lead = big.NewRat(int64(percent)*int64(s.replicas), 100)
				}
				last := big.NewRat(after-1, 1)
				require.True(g.t, last.Cmp(bound) <= 0 || last.Cmp(new(big.Rat).Add(bound, lead)) < 0, "%s goes from %d to %d, while %s is at %s", name, before, after, otherName, share)
			}
		}
	}
	updating := slices.ContainsFunc(g.names, func(name string) bool { return g.sims[name].image != firstImage })
	for _, rule := range g.policy.Policies {
		if updating {
			check(rule.Roles, rule.Strategy.RollingUpdate.MaxSkew, begun, done)
		} else {
			check(rule.Roles, rule.Strategy.Scaling.MaxSkew, exists, exists)
		}
	}
}

// converge has the kubelets act at random, but time pass only once they have all caught up.
func (g *groupSim) converge() {
	for range 2000 {
		outcomes := g.pass()
		if every(g.names, func(name string) bool { return outcomes[name].Ready && outcomes[name].Rollout == rbg.ReasonUpToDate }) {
			return
		}
		changed := slices.ContainsFunc(g.names, func(name string) bool { return len(outcomes[name].Steps) > 0 })
		asleep := rapid.SampledFrom(append([]string{"", "", ""}, g.names...)).Draw(g.t, "asleep")
		for _, name := range g.names {
			for _, pod := range g.sims[name].sorted() {
				if name != asleep {
					pod.Spec.NodeName = cmp.Or(pod.Spec.NodeName, "node")
					changed = g.sims[name].sync(pod) || changed
				}
			}
		}
		if !changed && asleep == "" {
			g.now = g.now.Add(time.Second)
		}
	}
	require.Fail(g.t, "the rules have deadlocked", "%+v", g.pass())
}

func TestRulesNeverDeadlockAndNeverPassTheirSkew(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t)
		g.converge()
		for _, name := range g.names {
			if rapid.IntRange(0, 3).Draw(t, "changed") > 0 {
				g.sims[name].image = "app:2"
				g.sims[name].update = rapid.SampledFrom([]rbg.UpdateType{rbg.InPlaceIfPossible, rbg.RecreatePod}).Draw(t, "type")
			}
		}
		g.converge()
	})
}
