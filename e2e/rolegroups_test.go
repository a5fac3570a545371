package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/testenv"
)

const groupKind = "workloads.x-k8s.io/v1alpha2/RoleBasedGroup"

func TestAGroupsRowIsGreenOnlyOnceItsRolloutHasEnded(t *testing.T) {
	p := newProjectAlone(t, "rolegroups")
	p.asDeployed("rolegroups")
	tilt := p.up()
	tilt.await("model", green)
	before := p.List("Pod", "")
	require.Len(t, before, 6)
	for _, pod := range before {
		assert.True(t, hasImage("one")(&pod), pod.GetName())
		testenv.Until(t, "the log of "+pod.GetName()+" is on the row", func() bool {
			return tilt.Printed("model │", "[simulated] pod "+p.Namespace+"/"+pod.GetName())
		})
	}

	// With decode paused, every pod ends up ready while the rollout has not ended.
	p.edit("group.yaml", "paused: false", "paused: true")
	p.Await(groupKind, "model", func(group *unstructured.Unstructured) bool { return group.GetGeneration() > 1 })
	p.write("version", "two")
	tilt.AwaitOutput("model │", "Paused: role decode has 0/2 updated")
	p.Await("Pod", "model-prefill-0-1", hasImage("two"))
	p.Await(groupKind, "model", testenv.HasCondition("Ready", "True"))
	// Tilt's colours can be a second behind, so the row's own word is checked too.
	tilt.await("model", pending)
	_, sinceTheBuild, _ := strings.Cut(tilt.Output(), "Using image example.invalid/operator:two")
	assert.NotContains(t, sinceTheBuild, "model │ Ready: ")

	p.edit("group.yaml", "paused: true", "paused: false")
	tilt.await("model", green)
	for _, pod := range before {
		now := p.Get("Pod", pod.GetName())
		assert.Equal(t, pod.GetUID(), now.GetUID())
		assert.True(t, hasImage("two")(now), pod.GetName())
	}

	p.edit("group.yaml", "[prefill]", "[decode]")
	tilt.await("model", red)
	tilt.AwaitOutput("model │", "dependencies form a cycle, decode -> decode")
	assert.Equal(t, before[0].GetUID(), p.Get("Pod", before[0].GetName()).GetUID())

	tilt.Stop()
	assert.NotContains(t, tilt.Output(), "forbidden")
	p.down().Succeeds()
	assert.Nil(t, p.Get("CRD", "rolebasedgroups.workloads.x-k8s.io"))
	testenv.Until(t, "the group's objects are gone", func() bool {
		return len(p.List("Pod", ""))+len(p.List("Service", ""))+len(p.List("apps/v1/ControllerRevision", "")) == 0
	})
}
