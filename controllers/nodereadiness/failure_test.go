package nodereadiness_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gatetest"
	"github.com/crdlink/crdlink/internal/testenv"
)

// refuse stands in for an admission webhook that guards one node.
func (r *rig) refuse(guarded string) (mend func()) {
	r.intercept.Store(new(func(_ context.Context, node string) error {
		if node == guarded {
			return errors.New("not this one")
		}
		return nil
	}))
	return func() { r.intercept.Store(nil) }
}

// stall holds the next patch of a node on its way. reached is true once there is one.
func (r *rig) stall(slow string) (reached func() bool, resume func()) {
	arrived, resumed := make(chan struct{}, 1), make(chan struct{})
	var once sync.Once
	r.intercept.Store(new(func(ctx context.Context, node string) error {
		if node == slow {
			once.Do(func() { arrived <- struct{}{} })
			select {
			case <-resumed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}))
	return func() bool { return len(arrived) > 0 }, func() { close(resumed) }
}

func TestARefusedNodeIsReportedKeepsTheFinalizerAndHoldsUpNoOther(t *testing.T) {
	r := started(t)
	mend := r.refuse("bad")
	r.addNode("bad", "")
	r.addNode("good", "")
	r.create(gatetest.Rule("r"))
	r.awaitTaints("good", "gate")
	failed := r.awaitReady("r", "False", "not this one").Status.FailedNodes
	require.Len(t, failed, 1)
	assert.Equal(t, []string{"bad", "EvaluationError"}, []string{failed[0].NodeName, failed[0].Reason})
	assert.Positive(t, r.series()["node_readiness_failures_total AddTaintError r"])
	mend()
	assert.Empty(t, r.awaitReady("r", "True", "2 of 2").Status.FailedNodes)

	mend = r.refuse("bad")
	r.delete("r")
	r.awaitTaints("good", "")
	assert.Equal(t, []string{v1alpha1.Finalizer}, r.awaitReady("r", "False", "not this one").Finalizers)
	assert.Positive(t, r.series()["node_readiness_failures_total RemoveTaintError r"])
	mend()
	r.awaitGone("r")
	assert.Empty(t, r.taints("bad"))
}

func TestAStalledPatchHoldsUpOnlyTheDeletionOfItsRule(t *testing.T) {
	r := started(t)
	r.enforce("r")
	reached, resume := r.stall("slow")
	r.addNode("slow", "")
	testenv.Until(t, "the patch is on its way", reached)
	r.delete("r")
	r.enforce("other pool=b +gpu")
	r.addNode("quick", "pool=b")
	r.awaitTaints("quick", "gpu")
	r.awaitReady("other", "True", "1 of 1")
	assert.Len(t, r.rules(), 2, "the rule went while its taint was on its way")
	resume()
	r.awaitGone("r")
	assert.Empty(t, r.taints("slow"))
}

func TestAPatchThatLostARaceOpensNoGate(t *testing.T) {
	r := started(t)
	r.addNode("n", "")
	r.enforce("r bootstrap")
	reached, resume := r.stall("n")
	r.edit("n", "A=True")
	testenv.Until(t, "the patch is on its way", reached)
	r.edit("n", "A=False")
	r.edit("n", "+meanwhile")
	resume()
	r.enforce("later +later")
	assert.Equal(t, "gate meanwhile later", r.taints("n"))
	assert.NotContains(t, r.series(), "node_readiness_failures_total RemoveTaintError r")
}

func TestATaintIsReleasedAfterItsRuleLostItsFinalizer(t *testing.T) {
	r := started(t)
	r.addNode("n", "+mine")
	r.enforce("r")
	r.controller.Stop()
	r.force("r")
	r.controller.Start()
	r.awaitTaints("n", "mine")
	r.AwaitEvent("TaintRemoved", "whose rule no longer exists")
	assert.NotContains(t, fmt.Sprint(r.node("n").Annotations), "readiness.k8s.io")
}
