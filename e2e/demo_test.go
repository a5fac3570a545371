package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

// buildPrograms puts what the extensions run beside the helper.
func buildPrograms(t *testing.T) {
	for _, program := range []string{"crdlink-controllers", "crdlink-sandbox", "fake-github", "static-pod-check"} {
		testenv.Binary(t, program)
	}
}

// demo is the root Tiltfile, and the arguments that pick parts of it.
func demo(t *testing.T, parts ...string) (*project, []string) {
	p := newProjectAlone(t, "one-row")
	buildPrograms(t)
	p.withGo()
	return p, append([]string{"--file", testenv.Root() + "/Tiltfile", "--"}, parts...)
}

func TestTheDemosKafkaPart(t *testing.T) {
	p, args := demo(t, "kafka")
	tilt := p.ci(args...)
	tilt.AwaitOutput("cluster │", "Kafka kafka/events", "waiting for its CRD")
	tilt.AwaitOutput("cluster │", "[simulated] pod kafka/events-nodes-")
	tilt.AwaitOutput("cluster │", "Ready: 2 objects, 4 pods")
	tilt.AwaitOutput("app │", "Initial Build")
	tilt.Succeeds()

	p.down(args...).Succeeds()
	kafka := p.In("kafka")
	assert.Nil(t, kafka.Get(kafkaKind, "events"))
	assert.Empty(t, kafka.List("Deployment", ""))
	assert.Empty(t, kafka.List("StatefulSet", ""))
	assert.Empty(t, kafka.List("kwok.x-k8s.io/v1alpha1/Stage", ""))
}

func TestAControllerRestartsWhenItsProgramIsRebuilt(t *testing.T) {
	p := newProjectAlone(t, "rolegroups")
	bin := t.TempDir()
	build := func(name string) {
		require.NoError(t, exec.Command("cp", testenv.Binary(t, name), bin+"/new").Run())
		require.NoError(t, os.Rename(bin+"/new", filepath.Join(bin, name)))
	}
	build("crdlink")
	build("crdlink-controllers")
	p.env = append(p.env, "CRDLINK_BIN="+bin+"/crdlink")
	tilt := p.up("rolegroup-controller", "rolegroup-controller-crds")
	tilt.await("rolegroup-controller", green)
	build("crdlink-controllers")
	testenv.Until(t, "it has started again", func() bool { return strings.Count(tilt.Output(), "INFO rolegroups Running") == 2 })
	tilt.await("rolegroup-controller", green)
}
