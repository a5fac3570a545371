package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

const siteKind = "web.example.com/v1/Site"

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
