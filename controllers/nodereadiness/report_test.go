package nodereadiness

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gate"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gatetest"
)

const held = "+gate marked:r=gate"

// reportOn names the nodes n0, n1 and so on, and keeps the result as the status of the rule r, which must be the first.
func reportOn(rules []v1alpha1.NodeReadinessRule, failures map[string]error, second int64, edits ...string) *report {
	var nodes []corev1.Node
	for i, edit := range slices.Backward(edits) {
		nodes = append(nodes, *gatetest.Node(fmt.Sprint("n", i), edit))
	}
	compiled := gate.Compile(rules)
	rule := compiled[slices.IndexFunc(compiled, func(rule gate.Rule) bool { return rule.Name == "r" })]
	r := newReport(rule, compiled, nodes, failures, time.Unix(second, 0))
	rules[0].Status = r.status
	return r
}

func outline(status v1alpha1.RuleStatus) string {
	words := []string{string(status.Conditions[0].Status), status.Conditions[0].Reason}
	for i, e := range status.NodeEvaluations {
		words = append(words, status.AppliedNodes[i]+":"+e.TaintStatus)
	}
	for _, f := range status.FailedNodes {
		words = append(words, f.NodeName+":"+f.Message)
	}
	return strings.Join(words, " ")
}

var refused = map[string]error{"n0": errors.New("refused")}

func TestReport(t *testing.T) {
	for _, c := range []struct {
		name, rules string
		nodes       []string
		failures    map[string]error
		want        string
	}{
		{"lists matching nodes in order", "r", []string{held, "pool=b", "A=True"}, nil, "True Evaluated n0:Present n2:Absent"},
		{"no nodes", "r", nil, nil, "True Evaluated"},
		{"a patch to come is not ready", "r", []string{"", held}, nil, "False Evaluating n1:Present"},
		{"nor is a taint that another rule is to restore", "r; a", []string{"marked:r=gate"}, nil, "False Evaluating"},
		{"a failure", "r", []string{"", held}, refused, "False EvaluationError n1:Present n0:refused"},
		{"a failure of a shared taint", "r; a", []string{"A=True +gate"}, refused, "False EvaluationError n0:refused"},
		{"another rule's failure", "r; a +gpu", []string{held}, refused, "True Evaluated n0:Present"},
		{"a failure to release", "r", []string{"pool=b " + held}, refused, "False EvaluationError n0:refused"},
		{"deleting", "r deleting", []string{held}, nil, "False Deleting"},
		{"a bad selector", "r pool=!", []string{""}, nil, "False InvalidSelector"},
		{"dry run", "r dry", []string{""}, nil, "True DryRun"},
	} {
		assert.Equal(t, c.want, outline(reportOn(gatetest.Rules(c.rules), c.failures, 1, c.nodes...).status), c.name)
	}
}

func TestReportsFollowOneAnother(t *testing.T) {
	rules := gatetest.Rules("r")
	first := reportOn(rules, nil, 1, held, held).status
	assert.Equal(t, first, reportOn(rules, nil, 2, held, held).status, "time alone changes nothing")
	assert.Equal(t, first, reportOn(rules, nil, 3, "A=True "+held, held).status, "nor does a patch to come")

	failing := reportOn(rules, refused, 4, "A=True "+held, held)
	assert.Equal(t, 2, failing.tainted, "a node that cannot be released is still held")
	assert.Equal(t, failing.status, reportOn(rules, refused, 5, "A=True "+held, held).status, "the same failure")
	assert.Equal(t, failing.status, reportOn(rules, nil, 6, "A=True "+held, held).status, "a restart mends nothing")
	assert.Equal(t, "True Evaluated n0:Absent", outline(reportOn(rules, nil, 7, "A=True").status))

	rules[0].Generation++
	next := reportOn(rules, nil, 8, "").status
	assert.Equal(t, "False Evaluating n0:Absent", outline(next), "a new generation earns Ready anew")
	assert.Equal(t, []int64{2, 2}, []int64{next.ObservedGeneration, next.Conditions[0].ObservedGeneration})
}

func TestDryRunResults(t *testing.T) {
	for _, c := range []struct {
		rules, node                  string
		affected, add, remove, risky int32
	}{
		{"r dry", "", 1, 1, 0, 1},
		{"r dry", "A=False +gate", 1, 0, 0, 0},
		{"r dry", "A=True +gate", 1, 0, 1, 0},
		{"r dry A=True?True", "", 1, 0, 0, 1},
		{"r dry", "pool=b +gate", 0, 0, 0, 0},
		{"r dry", "pool=b " + held, 0, 0, 1, 0},
		{"r dry bootstrap", "A=False done:r", 1, 0, 0, 0},
		{"r dry; s B=True", "A=True +gate marked:s=gate", 1, 0, 0, 0},
	} {
		got := reportOn(gatetest.Rules(c.rules), nil, 1, c.node).status.DryRunResults
		assert.Equal(t, []int32{c.affected, c.add, c.remove, c.risky}, []int32{got.AffectedNodes, got.TaintsToAdd, got.TaintsToRemove, got.RiskyOperations}, c)
	}
}

func TestListsAreCapped(t *testing.T) {
	nodes := slices.Repeat([]string{held}, 5100)
	short := reportOn(gatetest.Rules("r"), nil, 1, nodes...).status
	assert.Len(t, short.AppliedNodes, 5000)
	assert.Len(t, short.NodeEvaluations, 5000)
	assert.Equal(t, "5100 of 5100 matching nodes are tainted", short.Conditions[0].Message)

	words, failures := "r", map[string]error{}
	for i := range 32 {
		words += fmt.Sprintf(" %s%d=True", strings.Repeat("A", 314), i)
		nodes[i], failures[fmt.Sprint("n", i)] = "", errors.New(strings.Repeat("é", 10240))
	}
	rules := gatetest.Rules(words)
	long := reportOn(rules, failures, 1, nodes[:300]...).status
	stored, err := json.Marshal(rules[0])
	require.NoError(t, err)
	assert.Less(t, len(stored), 1500<<10, "etcd would refuse it")
	assert.NotEmpty(t, long.NodeEvaluations)
	assert.Len(t, long.FailedNodes[0].Message, 10240)
	assert.Contains(t, long.Conditions[0].Message, "32 nodes cannot be changed")
	assert.True(t, assert.ObjectsAreEqual(long, reportOn(rules, failures, 2, nodes[:300]...).status), "a capped status keeps changing")
}
