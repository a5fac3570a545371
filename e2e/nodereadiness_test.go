package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRulesTaintNodesOnAnyClusterAndTiltDownReleasesThem(t *testing.T) {
	p := newProjectAlone(t, "nodereadiness")
	p.disguiseSandbox()
	p.asDeployed("nodereadiness")
	node := func() string { return fmt.Sprint(p.List("Node", "")[0].Object) }

	assert.NotContains(t, p.ci().Succeeds().Output(), "forbidden")
	assert.Contains(t, node(), "key:readiness.k8s.io/network")
	assert.Contains(t, node(), "key:readiness.k8s.io/static-pods-ready")
	detectors := p.In("kube-system").List("Pod", "app.kubernetes.io/name=static-pod-detector")
	require.Len(t, detectors, 1)
	assert.Contains(t, fmt.Sprint(detectors[0].Object["spec"]), "path:/etc/static")

	p.edit("rule.yaml", "Exists", "exists")
	assert.Contains(t, p.ci().Fails().Output(), "use In or NotIn with values")
	p.edit("rule.yaml", "exists", "Exists")

	p.down().Succeeds()
	assert.NotContains(t, node(), "readiness.k8s.io")
	assert.Empty(t, p.In("kube-system").List("DaemonSet", ""))
}

func TestAGateOnAFolderThatIsNotThereIsRefused(t *testing.T) {
	p := newProject(t, "nodereadiness")
	p.write("Tiltfile", "load('CHECKOUT/extensions/nodereadiness/Tiltfile', 'static_pod_gate')\nstatic_pod_gate(manifest_dir='nope')")
	assert.Regexp(t, "manifest_dir: there is no .*/nope", p.ci().Fails().Output())
}
