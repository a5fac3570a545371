//go:build long

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/testenv"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

const siteController = "internal/controller/site_controller.go"

func TestOperatorsFromSourceFollowEditsUnderTiltUp(t *testing.T) {
	p := exampleProject(t)
	p.edit("config/samples/web_v1alpha1_site.yaml", "name: blog", "name: blog\n  annotations: {tilt.dev/down-policy: keep}")
	tilt := p.up()
	tilt.await("sample", green)
	tilt.await("site", green)
	shop, blog := p.Get(siteKind, "shop").GetUID(), p.Get(siteKind, "blog").GetUID()
	awaitNewShop := func(message string) {
		shop = p.Await(siteKind, "shop", isNot(shop), func(site *unstructured.Unstructured) bool {
			return strings.Contains(fmt.Sprint(site.Object["status"]), message)
		}).GetUID()
	}
	starts := func() int { return strings.Count(tilt.Output(), "Starting deployment/site-controller-manager") }

	p.edit(siteController, `"serving " +`, `serving +`)
	tilt.await("site", red)
	tilt.AwaitOutput("site │", "undefined: serving")
	p.Patch(siteKind, "shop", `{"spec": {"replicas": 1}}`)
	assert.Equal(t, 1, starts())

	p.edit(siteController, `serving +`, `"now serving " +`)
	awaitNewShop("now serving shop.example.com")
	tilt.await("site", green)
	tilt.await("sample", green)
	assert.Equal(t, 2, starts())
	tilt.AwaitOutput("sample │", "keeping Site", "blog")

	for pid, command := range p.managers() {
		if strings.HasPrefix(command, p.dir) {
			require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		}
	}
	tilt.AwaitOutput("site │", "failing: it has ended with signal: killed")
	tilt.await("site", pending)
	tilt.await("site", green)
	assert.Equal(t, shop, p.Get(siteKind, "shop").GetUID(), "a crash recreates nothing")

	tilt.click(load.ObjectName(load.RoleRecreate, "sample"), nil)
	awaitNewShop("now serving")
	assert.Equal(t, blog, p.Get(siteKind, "blog").GetUID())

	p.Patch("Deployment", "shop", `{"metadata": {"annotations": {"tilt.dev/down-policy": "keep"}}}`)
	tilt.click(load.ObjectName(load.RoleRecreate, "sample"), nil)
	tilt.AwaitOutput("sample │", "keeping Site", "shop: it owns Deployment")
	tilt.await("sample", green)
	assert.Equal(t, shop, p.Get(siteKind, "shop").GetUID())

	// The process stays for the finalizers of a row that goes with it.
	tilt.command("disable", "site", "sample")
	p.AwaitGone(siteKind, "shop")
	p.In("site-system").AwaitGone("Deployment", "site-controller-manager")
	testenv.Until(t, "the process has ended", func() bool { return len(p.managers()) == 0 })

	tilt.command("enable", "site")
	tilt.await("site", green)
	require.NoError(t, syscall.Kill(tilt.PID(), syscall.SIGKILL))
	testenv.Until(t, "the process has ended", func() bool { return len(p.managers()) == 0 })
}

func isNot(uid types.UID) func(*unstructured.Unstructured) bool {
	return func(obj *unstructured.Unstructured) bool { return obj.GetUID() != uid }
}

// exampleProject is the example operator, on ports of its own.
func exampleProject(t *testing.T) *project {
	p := newProjectAlone(t, "operator")
	testenv.Binary(t, "crdlink-controllers")
	require.NoError(t, testenv.CopyExample(p.dir))
	p.withGo()
	p.write("Tiltfile", strings.NewReplacer("HEALTH", fmt.Sprint(freePort(t)), "WEBHOOK", fmt.Sprint(freePort(t))).Replace(p.read("Tiltfile")))
	return p
}

func (p *project) managers() map[int]string { return testenv.Processes(p.t, p.dir+"/bin/manager") }

func TestTheExampleOperatorUnderTiltCI(t *testing.T) {
	p := exampleProject(t)
	before := p.inventory()
	tilt := p.ci().Succeeds()
	assert.NotContains(t, tilt.Output(), "skipped")
	assert.NotContains(t, tilt.Output(), "pods are simulated here")
	assert.Equal(t, "blog.example.com", text(p.Get(siteKind, "blog").Object, "spec", "host"), "it was written as v1alpha1")
	assert.NotNil(t, p.In("site-system").Get("ConfigMap", p.Expand("site.NAMESPACE.shop")))
	blog := p.Get(siteKind, "blog").GetUID()
	testenv.Until(t, "the process has ended", func() bool { return len(p.managers()) == 0 })

	// Between two runs, a request waits for the process. Its Site is none of the samples, which the next run deletes.
	p.edit("config/samples/web_v1_site.yaml", "shop.example.com", "shop")
	const refusal = `nobody could visit "shop"`
	p.write("other.yaml", "{apiVersion: web.example.com/v1, kind: Site, metadata: {name: other}, spec: {host: shop, image: example.com/site-server}}")
	waiting := p.start("kubectl", "create", "-f", "other.yaml")
	assert.Contains(t, p.ci().failsWith("sample", 3), refusal)
	assert.Regexp(t, refusal+"|runs on this machine, and has not listened", waiting.Fails().Output())

	p.edit("config/samples/web_v1_site.yaml", "host: shop", "host: store.example.com")
	p.edit("config/rbac/role.yaml", "  - deployments", "  - daemonsets")
	assert.Contains(t, p.ci().failsWith("site", 9), `deployments.apps is forbidden: User "system:serviceaccount:site-system:site-controller-manager" cannot`)

	p.edit("config/rbac/role.yaml", "  - daemonsets", "  - deployments")
	p.edit("Tiltfile", "ports = {", "ports = {9444: 1, ")
	assert.Contains(t, p.ci().Succeeds().Output(), "ports: the YAML has no port 9444")
	assert.NotEqual(t, blog, p.Get(siteKind, "blog").GetUID(), "each run creates the samples itself")
	// A teardown does not depend on the last run's program or ports.
	require.NoError(t, os.RemoveAll(p.dir+"/bin"))
	p.write("Tiltfile", regexp.MustCompile(`9443: \d+`).ReplaceAllString(p.read("Tiltfile"), fmt.Sprint("9443: ", freePort(t))))
	assert.True(t, p.down().Succeeds().Printed("Removed the site from the directory"))
	p.awaitInventory(before)
	assert.Empty(t, p.managers())
}
