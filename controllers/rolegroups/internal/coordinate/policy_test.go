package coordinate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// policyOf has a rule for each strategy, over the roles a and b.
func policyOf(t *testing.T, a, b int32, strategies ...string) Policy {
	var spec rbg.PolicySpec
	for i, strategy := range strategies {
		var rule rbg.PolicyRule
		require.NoError(t, yaml.UnmarshalStrict(fmt.Appendf(nil, "{name: r%d, roles: [a, b], strategy: {%s}}", i, strategy), &rule))
		spec.Policies = append(spec.Policies, rule)
	}
	return Read(spec, map[string]int32{"a": a, "b": b})
}

func TestSuccessiveLimits(t *testing.T) {
	for _, c := range []struct {
		strategy      string
		wanted, start [2]int32
		want          string
	}{
		{"scaling: {maxSkew: 20%}", [2]int32{12, 5}, [2]int32{}, "[3 1] [5 2] [8 3] [10 4] [12 5]"},
		{"scaling: {maxSkew: 25%}", [2]int32{8, 8}, [2]int32{4, 1}, "[4 3] [5 5] [7 7] [8 8]"},
		{"rollingUpdate: {maxSkew: 1%}", [2]int32{7, 3}, [2]int32{}, "[1 1] [2 1] [3 1] [3 2] [4 2] [5 2] [5 3] [6 3] [7 3]"},
		{"rollingUpdate: {maxSkew: 1, partition: 2}", [2]int32{4, 4}, [2]int32{}, "[1 1] [2 2]"},
		{"scaling: {maxSkew: 0%}", [2]int32{2, 4}, [2]int32{}, "[1 1] [1 2] [2 3] [2 4]"},
		{"scaling: {maxSkew: 2}", [2]int32{3, 6}, [2]int32{}, "[2 2] [3 4] [3 6]"},
		{"scaling: {}", [2]int32{3, 6}, [2]int32{}, "[3 6]"},
	} {
		policy := policyOf(t, c.wanted[0], c.wanted[1], c.strategy)
		require.NoError(t, policy.Invalid)
		var goal [2]int32
		for i, name := range []string{"a", "b"} {
			goal[i] = c.wanted[i] - policy.Rollout(&desired.Role{Name: name, Replicas: c.wanted[i]}).Partition
		}
		var steps []string
		for done := c.start; done != goal && len(steps) < 20; {
			states := map[string]State{}
			for i, name := range []string{"a", "b"} {
				progress := Progress{Role: name, Wanted: c.wanted[i], Done: done[i], Finished: done[i] == goal[i]}
				states[name] = State{Growth: progress, Update: progress, Scheduled: true}
			}
			limits := policy.GrowthLimits(states)
			if strings.HasPrefix(c.strategy, "rolling") {
				limits = policy.UpdateLimits(states)
			}
			done = [2]int32{min(limits["a"].Instances, goal[0]), min(limits["b"].Instances, goal[1])}
			steps = append(steps, fmt.Sprint(done))
		}
		assert.Equal(t, c.want, strings.Join(steps, " "), c.strategy)
	}
}

func TestNoRoleGrowsUntilTheBatchHasSettled(t *testing.T) {
	states := map[string]State{
		"a": {Growth: Progress{Role: "a", Wanted: 4, Done: 1}, Scheduled: true, Ready: true},
		"b": {Growth: Progress{Role: "b", Wanted: 4, Done: 1}, Scheduled: true},
	}
	assert.EqualValues(t, 2, policyOf(t, 4, 4, "scaling: {maxSkew: 1}").GrowthLimits(states)["a"].Instances)
	assert.Equal(t, &Limit{1, "r1", "b"}, policyOf(t, 4, 4, "scaling: {}", "scaling: {maxSkew: 1, progression: OrderReady}").GrowthLimits(states)["a"])
}

func TestARolesRolloutTakesTheStrictestOfItsRules(t *testing.T) {
	for _, c := range []struct {
		replicas                  int32
		fields                    []string
		maxUnavailable, partition int32
	}{
		{7, []string{""}, 3, 1},
		{7, []string{"partition: 50%, maxUnavailable: 10%"}, 1, 4},
		{3, []string{"partition: 90%"}, 3, 2},
		{3, []string{"partition: 100%"}, 3, 3},
		{3, []string{"partition: 0, maxUnavailable: 100%"}, 3, 0},
		{100, []string{"partition: 20, maxUnavailable: 20", "partition: 10%, maxUnavailable: 10%"}, 10, 20},
	} {
		var strategies []string
		for _, fields := range c.fields {
			strategies = append(strategies, "rollingUpdate: {"+fields+"}")
		}
		role := &desired.Role{Name: "a", Replicas: c.replicas, Rollout: desired.Rollout{MaxUnavailable: 3, Partition: 1}}
		assert.Equal(t, desired.Rollout{MaxUnavailable: c.maxUnavailable, Partition: c.partition}, policyOf(t, c.replicas, 1, strategies...).Rollout(role), c.fields)
	}
}

func TestABadAmountIsNamed(t *testing.T) {
	for _, amount := range []string{"-1", "101%", "-5%", "half", "'2'", "1.5%", "'%'"} {
		policy := policyOf(t, 1, 1, "scaling: {maxSkew: "+amount+"}")
		assert.ErrorContains(t, policy.Invalid, "rule r0: strategy.scaling.maxSkew", amount)
		assert.True(t, policy.Names("a"))
	}
}
