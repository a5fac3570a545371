//go:build long

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The pods are simulated, so this shows only that each base is admitted, scheduled and removed.
func TestControllersGoIntoTheClusterWhenGivenAnImage(t *testing.T) {
	p := newProjectAlone(t, "one-row")
	p.disguiseSandbox()
	p.Patch("Node", "node-0", `{"metadata": {"labels": {"crdlink.dev/simulated": null}}}`)
	functions := map[string]string{
		"stages": "stage_controller", "runners": "runner_controller", "rolegroups": "rolegroup_controller", "nodereadiness": "node_readiness_controller",
	}
	var lines []string
	for controller, function := range functions {
		lines = append(lines, fmt.Sprintf("load('CHECKOUT/extensions/%s/Tiltfile', %[2]q)\n%[2]s(image='example.invalid/crdlink:1', args=['--sync-period=$(X)'])", controller, function))
	}
	p.tiltfile(lines...)
	p.ci().Succeeds()
	for controller := range functions {
		pods := p.In("crdlink-"+controller).List("Pod", "")
		require.Len(t, pods, 1, controller)
		assert.Regexp(t, "--controllers="+controller+`.* --sync-period=\$\$\(X\).*image:example.invalid/crdlink:1`, fmt.Sprint(pods[0].Object["spec"]))
	}
	p.down().Succeeds()
	assert.Empty(t, p.List("ClusterRole", "!kubernetes.io/bootstrapping"))
	assert.Empty(t, p.List("CRD", ""))
}
