//go:build long

package e2e

import (
	"fmt"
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
