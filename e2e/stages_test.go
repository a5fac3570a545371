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
	p := projectIn(t, testenv.NewWorld(t, testenv.Sandbox(t, sandbox.Options{Bare: true, APIServerFlags: []string{testenv.EnforceOwnerPermissions}})), "stages")
	p.disguiseSandbox()
	p.asDeployed("stages")
	p.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: widgets},
		rules: [{apiGroups: [example.test], resources: [widgets, widgets/status], verbs: [list, watch, patch]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: widgets},
		roleRef: {kind: ClusterRole, name: widgets}, subjects: [{kind: ServiceAccount, name: crdlink-stages, namespace: crdlink-stages}]}`)
	p.Apply("{apiVersion: v1, kind: Node, metadata: {name: real}}")

	assert.NotContains(t, p.ci().Succeeds().Output(), "forbidden")
	assert.Contains(t, p.appSaw(), "nodeName: "+p.Namespace+"-")
	assert.NotContains(t, p.Get("Node", "real").Object["status"], "phase")

	p.down().Succeeds()
	assert.Len(t, p.List("Node", ""), 1)
	assert.Nil(t, p.Get("CRD", "stages.kwok.x-k8s.io"))
	assert.Empty(t, testenv.Processes(t, "crdlink-controllers", "--controllers=stages", "--context=other"))
}
