//go:build long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/crdlink/crdlink/internal/testenv"
)

func TestAPoolThatCannotRegisterFailsTiltCIWithTheCause(t *testing.T) {
	p := runnersProject(t)
	p.edit("pool.yaml", "labels: [gpu]", "githubAPICredentialsFrom: {secretRef: {name: absent}}")
	p.edit("Tiltfile", "'pool.yaml'", "'pool.yaml', timeout='15s', resource_deps=['runner-controller']")
	assert.Contains(t, p.ci().failsWith("pool", 9), "absent")
	p.down().Succeeds()
	assert.Nil(t, p.Get("CRD", "runners.actions.summerwind.dev"))
}

func TestASetInContainerModeComesUpAndTiltDownLeavesOnlyItsVolume(t *testing.T) {
	p := newProjectAlone(t, "runners")
	testenv.Binary(t, "crdlink-controllers")
	testenv.Binary(t, "fake-github")
	p.edit("Tiltfile", "args = []", "service_account=True, container_mode=True")
	p.edit("Tiltfile", "'pool.yaml'", "'set.yaml'")
	assert.Contains(t, p.ci().Succeeds().Output(), "[simulated] pod "+p.Namespace+"/cached-")
	assert.Len(t, p.List("Pod", "actions-runner"), 2)
	assert.NotContains(t, p.down().Succeeds().Output(), "ERROR")
	assert.Empty(t, p.List("Pod", "actions-runner"))
	assert.Len(t, p.List("ServiceAccount", ""), 1)
	testenv.Until(t, "the volume is available, and no claim is left", func() bool {
		volumes := p.List("PersistentVolume", "")
		return len(p.List("PersistentVolumeClaim", "")) == 0 && len(volumes) == 1 && !strings.Contains(fmt.Sprint(volumes[0].Object["spec"]), "claimRef")
	})
}
