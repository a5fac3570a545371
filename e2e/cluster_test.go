package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

// neighbour returns a project of the same user, on the shared cluster. Its context has the same name as any sandbox's.
func (p *project) neighbour() *project {
	other := projectIn(p.t, testenv.NewWorld(p.t, shared.Cluster(p.t)), "one-row")
	runtimeDir := p.env[slices.IndexFunc(p.env, func(entry string) bool { return strings.HasPrefix(entry, "XDG_RUNTIME_DIR=") })]
	other.env = append(other.env, runtimeDir)
	other.write("Tiltfile", "local('cp \"$KUBECONFIG\" frozen && echo \"$KUBECONFIG\" > frozen-at')")
	return other
}

// rewriteKubeconfigOf runs `tilt down` on the port of a running Tilt, as happens when both use the default.
func (p *project) rewriteKubeconfigOf(running *tilt) {
	p.env = append(p.env, "TILT_PORT="+running.port)
	p.down().Succeeds()
	require.Contains(p.t, p.read("frozen-at"), "tilt-"+running.port, "Tilt no longer names its copy after the port")
	require.Contains(p.t, p.read("frozen"), p.Cluster.Config.Host)
}

func TestRowsCleanUpsAndControllersStayOnTheirCluster(t *testing.T) {
	p := newProjectAlone(t, "one-row")
	testenv.Binary(t, "crdlink-controllers")
	other := p.neighbour()
	p.write("a.yaml", testenv.ConfigMap("first"))
	p.tiltfile(
		"load('CHECKOUT/extensions/rolegroups/Tiltfile', 'rolegroup_controller', 'rolegroup')",
		"k8s_link('a', 'a.yaml')",
	)
	tilt := p.up()
	tilt.await("a", green)
	other.rewriteKubeconfigOf(tilt)
	// The user's own file changes too.
	p.start("kubectl", "config", "set-cluster", "krucible-crdlink-sandbox", "--server="+other.Cluster.Config.Host).Succeeds()

	p.write("a.yaml", testenv.ConfigMap("second"))
	p.Await("ConfigMap", "second")
	p.AwaitGone("ConfigMap", "first")

	p.write("group.yaml", checkoutFile(t, "tilt_modules/rolegroups/group.yaml"))
	p.write("Tiltfile", p.read("Tiltfile")+"rolegroup_controller()\nrolegroup('group', 'group.yaml')\n")
	tilt.await("group", green)

	tilt.command("disable", "a")
	p.AwaitGone("ConfigMap", "second")
	assert.Nil(t, other.In(p.Namespace).Get("ConfigMap", "second"))
	assert.Nil(t, other.Get("CRD", "rolebasedgroups.workloads.x-k8s.io"))
}

func TestARowAddedByAReloadGoesToTiltsCluster(t *testing.T) {
	p := newProjectAlone(t, "one-row")
	other := p.neighbour()
	p.write("a.yaml", testenv.ConfigMap("added"))
	p.tiltfile("local('true')", "local_resource('first', 'true')")
	tilt := p.up()
	tilt.await("first", green)
	other.rewriteKubeconfigOf(tilt)

	p.write("Tiltfile", p.read("Tiltfile")+"k8s_link('a', 'a.yaml')\n")
	tilt.await("a", green)
	assert.NotNil(t, p.Get("ConfigMap", "added"))
}

func TestAFirstRowRefusesAKubeconfigThatHasChangedUnderTilt(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile("local_resource('first', 'true')")
	tilt := p.up()
	tilt.await("first", green)
	p.start("kubectl", "config", "set-cluster", "krucible-crdlink-sandbox", "--server=https://"+p.Proxy().Address).Succeeds()

	p.write("Tiltfile", p.read("Tiltfile")+"k8s_link('a', 'operator.yaml')\n")
	tilt.AwaitOutput("has changed since Tilt started", "restart Tilt")
}

func TestARowDisabledWhileTheClusterIsAwayIsCleanedUpWhenItReturns(t *testing.T) {
	p := newProject(t, "one-row")
	proxy := p.Proxy()
	p.env = append(p.env, "KUBECONFIG="+proxy.Kubeconfig)
	p.write("a.yaml", testenv.ConfigMap("a"))
	p.tiltfile("k8s_link('a', 'a.yaml')")
	tilt := p.up()
	tilt.await("a", green)

	proxy.Refuse()
	tilt.await("a", pending)
	tilt.command("disable", "a")
	tilt.AwaitOutput("will be deleted once the cluster answers")
	require.NotNil(t, p.Get("ConfigMap", "a"))
	proxy.Resume()
	p.AwaitGone("ConfigMap", "a")
}
