//go:build long

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

func TestTheDemosGateOpensOnceTheMirrorPodIsThere(t *testing.T) {
	p, args := demo(t, "nodereadiness")
	tilt := p.ci(args...).Succeeds()
	assert.True(t, tilt.Printed("StaticPodsMissing=True: 1 missing: kube-system/log-shipper-worker"))
	assert.True(t, tilt.Printed("gate-shut │", "gated-workload", "Pending"))
	assert.True(t, tilt.Printed("gate-shut │", "worker", "readiness.k8s.io/static-pods-ready"))
	assert.True(t, tilt.Printed("Removed the taint readiness.k8s.io/static-pods-ready"))
	assert.Equal(t, "worker", text(p.Get("Pod", "gated-workload").Object, "spec", "nodeName"))

	p.ci(args...).Succeeds()
	p.down(args...).Succeeds()
	assert.Nil(t, p.Get("Node", "worker"))
	assert.Nil(t, p.Get("CRD", "nodereadinessrules.readiness.node.x-k8s.io"))
}

func TestTheWholeDemoComesUpAndLeavesNothing(t *testing.T) {
	p, args := demo(t)
	before := p.inventory()
	tilt := p.ci(args...)
	// The demo compiles an operator and starts many rows, which is too much for one wait on a busy machine.
	for _, row := range []string{"slow-pod", "sites", "cluster", "inference", "workload", "pool"} {
		ready := row + " │ Ready: "
		testenv.Until(t, row+" is ready", func() bool { return tilt.Printed(ready) || tilt.Exited() })
		assert.True(t, tilt.Printed(ready), row)
	}
	tilt.Succeeds()

	p.down(args...).Succeeds()
	p.awaitInventory(before)

	assert.Contains(t, p.ci(append(args, "kafak")...).Fails().Output(), `there is no part "kafak"`)
}

func TestTheDemosGroupUpdatesInStep(t *testing.T) {
	p := newProjectAlone(t, "rolegroups")
	group, err := os.ReadFile(filepath.Join(testenv.Root(), "tilt_modules", "rolegroups", "group.yaml"))
	require.NoError(t, err)
	p.write("group.yaml", string(group))
	p.write("Tiltfile", "load('CHECKOUT/extensions/rolegroups/Tiltfile', 'rolegroup', 'rolegroup_controller')\nrolegroup_controller(service_account=True)\nrolegroup('model', 'group.yaml')")
	p.ci().Succeeds()
	p.edit("group.yaml", "busybox:1.36", "busybox:1.37")
	assert.True(t, p.ci().Succeeds().Printed("model │", "under rule in-step"))
	for _, pod := range p.List("Pod", "") {
		assert.Contains(t, fmt.Sprint(pod.Object["spec"]), "image:busybox:1.37", pod.GetName())
	}
	p.down().Succeeds()
}
