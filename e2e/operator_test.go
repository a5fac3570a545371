package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

const siteKind = "web.example.com/v1/Site"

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

// inventory names the objects that an operator's install or its work could leave.
func (p *project) inventory() string {
	kinds := "crd,nodes,stages,clusterroles,validatingwebhookconfigurations,pods,deployments,replicasets,statefulsets,controllerrevisions,services,configmaps,secrets,pvc"
	listed := p.start("kubectl", "get", kinds, "-A", "-o", "name").Succeeds().Output()
	// Each namespace has one of these, and Tilt keeps namespaces.
	return strings.ReplaceAll(listed, "configmap/kube-root-ca.crt\n", "")
}

func (p *project) awaitInventory(want string) {
	var got string
	defer func() { assert.Equal(p.t, want, got) }()
	testenv.Until(p.t, "what was deleted is gone", func() bool { got = p.inventory(); return got == want })
}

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

	// Between two runs, a request waits for the process.
	p.edit("config/samples/web_v1_site.yaml", "shop.example.com", "shop")
	const refusal = `nobody could visit "shop"`
	waiting := p.start("kubectl", "apply", "-f", "config/samples/web_v1_site.yaml")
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

func TestAnOperatorOnAnotherCluster(t *testing.T) {
	p := newProject(t, "images")
	p.disguiseSandbox()
	p.write("Tiltfile", "load('CHECKOUT/extensions/crdlink/Tiltfile', 'k8s_operator')\ndocker_prune_settings(disable=True)\n"+
		"custom_build('example.invalid/operator', 'echo example.invalid/operator:7 > ../built', [], outputs_image_ref_to='../built', skips_local_docker=True, disable_push=True)\n"+
		"k8s_operator('op', 'operator.yaml', run={'deployment/operator': 'echo on the host; sleep 600'}, image_deps=['example.invalid/operator'])")
	assert.NotContains(t, p.ci().Succeeds().Output(), "on the host")
	require.Len(t, p.List("Pod", ""), 1)
	assert.True(t, hasImage("7")(&p.List("Pod", "")[0]))

	p.edit("Tiltfile", ", image_deps=['example.invalid/operator']", "")
	assert.True(t, p.ci().Succeeds().Printed("op │ on the host"))
	testenv.Until(t, "the workload has no pods", func() bool { return len(p.List("Pod", "")) == 0 })
	p.down().Succeeds()

	require.NoError(t, testenv.CopyExample(p.dir))
	p.edit("Tiltfile", "'operator.yaml', run={'deployment/operator'", "kustomize('config/default'), run={'deployment/site-controller-manager'")
	assert.Contains(t, p.ci().Fails().Output(), "this cluster cannot reach a process on this machine; build an image")
}

func TestOurOwnControllerUnderItsRealRole(t *testing.T) {
	p := newProjectAlone(t, "rolegroups")
	testenv.Binary(t, "crdlink-controllers")
	p.edit("Tiltfile", "args = []", "service_account = True")
	assert.NotContains(t, p.ci().Succeeds().Output(), "forbidden")
	assert.NotNil(t, p.In("crdlink-rolegroups").Get("ServiceAccount", "crdlink-rolegroups"))
	p.down().Succeeds()
	assert.Nil(t, p.Get("CRD", "rolebasedgroups.workloads.x-k8s.io"))
}

// The release is a stand-in with one kind, and the test plays its webhook and its controller.
func TestARealCertManagerIsGreenOnlyOnceItsWebhookAnswers(t *testing.T) {
	p := newProjectAlone(t, "one-row")
	webhook := p.NewWebhook()
	webhook.Deny("not yet ready to handle request")
	crd := strings.NewReplacer("example.test", "cert-manager.io", "size: {type: integer}", "selfSigned: {type: object}").Replace(testenv.CRD("Issuer"))
	release := strings.Join([]string{"# certificates.cert-manager.io", crd, p.read("operator.yaml"), strings.ReplaceAll(webhook.Configuration, "example.test", "cert-manager.io")}, "\n---\n")
	releases := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1.2.3/cert-manager.yaml" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, release)
	}))
	defer releases.Close()
	p.env = append(p.env, "CRDLINK_CERT_MANAGER_RELEASES="+releases.URL)
	p.tiltfile("load('CHECKOUT/extensions/certmanager/Tiltfile', 'cert_manager')", "cert_manager(version='v1.2.3', simulated=False)")
	tilt := p.ci()
	tilt.AwaitOutput("crdlink-check", "not yet ready to handle request")
	webhook.Allow()
	p.Report("cert-manager.io/v1/Issuer", "crdlink-check", "Ready=True", "")
	tilt.Succeeds()

	p.edit("Tiltfile", "v1.2.3", "9.9.9")
	assert.Contains(t, p.ci().Fails().Output(), "cannot get cert-manager from "+releases.URL+"/v9.9.9/")
}
