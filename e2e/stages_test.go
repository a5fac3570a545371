package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestStagesPlayAnOperatorInTheSandbox(t *testing.T) {
	p := newProjectAlone(t, "stages")
	p.ci().Succeeds()
	assert.Contains(t, p.appSaw(), "nodeName: "+p.Namespace+"-")

	p.edit("stages.yaml", ".status.phase,", "'.status |',")
	assert.Contains(t, p.ci().Fails().Output(), "matchExpressions[0]")
}

func TestTheStageControllerRunsOnAnyClusterAndLeavesOtherNodesAlone(t *testing.T) {
	t.Parallel()
	p := projectIn(t, testenv.NewWorld(t, testenv.Sandbox(t, sandbox.Options{Bare: true})), "stages")
	testenv.Binary(t, "crdlink-controllers")
	p.disguiseSandbox()
	p.Apply("{apiVersion: v1, kind: Node, metadata: {name: real}}")

	p.ci().Succeeds()
	assert.Contains(t, p.appSaw(), "nodeName: "+p.Namespace+"-")
	assert.NotContains(t, p.Get("Node", "real").Object["status"], "phase")

	p.down().Succeeds()
	assert.Len(t, p.List("Node", ""), 1)
	assert.Nil(t, p.Get("CRD", "stages.kwok.x-k8s.io"))
	assert.Empty(t, testenv.Processes(t, "crdlink-controllers", "--context=other"))
}
