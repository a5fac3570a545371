package nodereadiness_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gatetest"
)

func TestAContinuousRuleSpendsOnePatchOnAChangeAndNoneOnAHeartbeat(t *testing.T) {
	r := started(t)
	r.addNode("bare", "A=False")
	r.addNode("registered", "+gate=early")
	r.enforce("r")
	r.AwaitEvent("TaintAdded", "readiness.k8s.io/gate:NoSchedule for rule r")
	r.AwaitEvent("TaintAdopted", "for rule r")
	r.edit("bare", "-gate")
	r.awaitTaints("bare", "gate")
	r.edit("registered", "A=True")
	r.awaitReady("r", "True", "1 of 2")
	r.AwaitEvent("TaintRemoved", "for rule r")
	assert.EqualValues(t, 4, r.patches.Load())
	assert.Subset(t, r.series(), map[string]float64{
		"node_readiness_build_info v1": 1, "node_readiness_rules_total": 1,
		"node_readiness_taint_operations_total add r": 2, "node_readiness_reconciliation_latency_seconds add_taint r": 2,
		"node_readiness_taint_operations_total remove r": 1, "node_readiness_reconciliation_latency_seconds remove_taint r": 1,
		"node_readiness_rule_nodes r held": 1, "node_readiness_rule_nodes r released": 1,
		"node_readiness_nodes_by_state r ready": 1, "node_readiness_nodes_by_state r not_ready": 1,
	})
	for _, name := range []string{"condition_failures_total A r", "evaluation_duration_seconds r", "rule_last_reconciliation_timestamp_seconds r"} {
		assert.Positive(t, r.series()["node_readiness_"+name], name)
	}

	statuses := r.statuses.Load()
	r.controller.Start()
	for i := range 5 {
		node := r.node("bare")
		node.Status.Conditions[0].LastHeartbeatTime = metav1.Unix(int64(i+1), 0)
		require.NoError(t, r.client.Status().Update(ctx, node))
	}
	r.edit("registered", "A=False") // once this shows, the heartbeats have been seen
	r.awaitReady("r", "True", "2 of 2")
	assert.EqualValues(t, 5, r.patches.Load())
	assert.LessOrEqual(t, r.statuses.Load(), statuses+1, "a restart or a heartbeat wrote a status")
}

func TestStatusWritesAreBatched(t *testing.T) {
	r := started(t)
	r.enforce("r")
	began := time.Now()
	before := r.statuses.Load()
	for i := range 150 {
		r.addNode(fmt.Sprint("n", i), "A=True")
	}
	r.awaitReady("r", "True", "0 of 150")
	// A slow machine only widens this bound.
	assert.LessOrEqual(t, r.statuses.Load()-before, int64(time.Since(began)/(500*time.Millisecond))+2)
}

func TestABootstrapRuleLetsGoOnceAndTidiesUpAfterItself(t *testing.T) {
	r := started(t)
	rule := r.enforce("r bootstrap")
	r.addNode("n", "+gate")
	r.awaitReady("r", "True", "1 of 1 matching")
	r.AwaitEvent("TaintAdopted", "for rule r")
	assert.Subset(t, r.series(), map[string]float64{"node_readiness_nodes_by_state r bootstrapping": 1})
	r.edit("n", "A=True")
	r.awaitTaints("n", "")
	assert.JSONEq(t, `{"rule-name":"r"}`, r.node("n").Annotations["readiness.k8s.io/bootstrap-completed-"+string(rule.UID)])

	r.edit("n", "A=False")
	r.addNode("later", "")
	r.awaitReady("r", "True", "1 of 2")
	assert.Empty(t, r.taints("n"))
	assert.EqualValues(t, 3, r.patches.Load())
	assert.Subset(t, r.series(), map[string]float64{"node_readiness_bootstrap_completed_total r": 1, "node_readiness_bootstrap_duration_seconds r": 1})

	r.delete("r")
	r.awaitGone("r")
	assert.NotContains(t, fmt.Sprint(r.node("n"), r.node("later")), "readiness.k8s.io")
	assert.Len(t, r.series(), 2, "only build_info and rules_total are left")
	r.enforce("r bootstrap")
	assert.Equal(t, "gate", r.taints("n"), "a recreated rule starts afresh")
}

func TestADryRunFollowsNodesAndWritesToNone(t *testing.T) {
	r := started(t)
	r.addNode("a", "")
	r.addNode("b", "A=True +gate")
	r.enforce("never dry bootstrap")
	r.delete("never")
	r.awaitGone("never")
	assert.Equal(t, "would add 1 taints and remove 1; 1 of 2 matching nodes lack a condition", r.enforce("r dry").Status.DryRunResults.Summary)
	r.edit("b", "A=False")
	r.awaitReady("r", "True", "remove 0")
	assert.Zero(t, r.patches.Load())

	r.setDryRun("r", false)
	assert.Nil(t, r.awaitReady("r", "True", "2 of 2").Status.DryRunResults)
	r.setDryRun("r", true)
	r.awaitReady("r", "True", "would add 0")
	r.edit("a", "A=True")
	r.awaitReady("r", "True", "remove 1")
	assert.Equal(t, "gate", r.taints("a"))
	assert.NotContains(t, r.series(), "node_readiness_rule_nodes r held")
}

func TestWarnings(t *testing.T) {
	r := started(t)
	for _, rule := range gatetest.Rules("one; two B=True; apart pool=b; evicts +gate:NoExecute; typo pool=a!") {
		r.create(rule)
	}
	r.AwaitEvent("RuleConflict", "rule one ")
	r.AwaitEvent("RuleConflict", "rule two ")
	r.AwaitEvent("NoExecuteTaint", "evicts running pods")
	r.AwaitEvent("InvalidSelector", "spec.nodeSelector.matchLabels")
	r.awaitReady("typo", "False", `"a!"`)
	r.awaitReady("apart", "True", "")
	assert.NotContains(t, r.controller.Log(), "rule apart")
}
