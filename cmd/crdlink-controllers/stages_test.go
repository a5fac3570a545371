package main

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/config/crd"
	"github.com/crdlink/crdlink/controllers/stages"
	"github.com/crdlink/crdlink/internal/testenv"
)

const leaseKind = "coordination.k8s.io/v1/Lease"

// playOwnNodes manages the nodes that are labelled as the world's. Its Leases outlast any test.
func playOwnNodes(t *testing.T, w *testenv.World, args ...string) *testenv.Process {
	p := launch(t, append(args, "--controllers=stages", "--kubeconfig="+w.Kubeconfig,
		"--manage-nodes-with-label-selector=world="+w.Namespace, "--node-lease-duration-seconds=3600")...)
	p.AwaitOutput("stages Running")
	return p
}

func node(name, labels string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: NAMESPACE-%s, labels: {%s}}}", name, labels)
}

func pod(name, node, labels string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {%s}}, spec: {nodeName: NAMESPACE-%s, containers: [{name: main, image: app}]}}", name, labels, node)
}

func field(object *unstructured.Unstructured, path ...string) string {
	text, _, _ := unstructured.NestedString(object.Object, path...)
	return text
}

func inPhase(phase string) func(*unstructured.Unstructured) bool {
	return func(object *unstructured.Unstructured) bool { return field(object, "status", "phase") == phase }
}

func TestTouchesOnlyItsOwnNodesAndFollowsRelabelling(t *testing.T) {
	t.Parallel()
	w := testenv.NewWorld(t, shared.Cluster(t))
	w.Apply(node("real", ""), node("fake", "world: NAMESPACE"), node("next", ""),
		pod("real", "real", ""), pod("leaving", "real", ""), pod("fake", "fake", ""), pod("next", "next", ""))
	w.Delete("Pod", "leaving")
	p := playOwnNodes(t, w)
	w.Await("Pod", "fake", inPhase("Running"))

	// One watch delivers both, so the first has been seen once the second has had its effect.
	w.Patch("Node", "NAMESPACE-fake", `{"metadata": {"labels": {"world": null}}}`)
	w.Patch("Node", "NAMESPACE-next", `{"metadata": {"labels": {"world": "NAMESPACE"}}}`)
	w.Await("Pod", "next", inPhase("Running"))
	w.Apply(pod("late", "fake", ""), pod("last", "next", ""))
	w.Await("Pod", "last", inPhase("Running"))
	// Before the stop, since client-go logs an error for an answer that the stop cuts short.
	assert.NotContains(t, p.Output(), "ERROR")
	p.Stop()
	p.Succeeds()

	assert.Equal(t, "Pending", field(w.Get("Pod", "late"), "status", "phase"))
	assert.Equal(t, "Pending", field(w.Get("Pod", "real"), "status", "phase"))
	assert.NotNil(t, w.Get("Pod", "leaving"))
	assert.Equal(t, "Running", field(w.Get("Node", "NAMESPACE-next"), "status", "phase"))
	assert.NotEqual(t, "Running", field(w.Get("Node", "NAMESPACE-real"), "status", "phase"))
	assert.Nil(t, w.In("kube-node-lease").Get(leaseKind, w.Namespace+"-real"))
}

func TestRestartKeepsLeasesAddressesAndTheClustersStages(t *testing.T) {
	t.Parallel()
	w := testenv.NewWorld(t, shared.Cluster(t))
	p := playOwnNodes(t, w, "--cidr=10.7.0.0/24")
	w.Apply(node("fake", "world: NAMESPACE"), pod("first", "fake", ""))
	assert.Equal(t, "10.7.0.1", field(w.Await("Pod", "first", inPhase("Running")), "status", "podIP"))

	w.Apply(stageCRD(t), `
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: NAMESPACE}
spec:
  resourceRef: {kind: Pod}
  selector: {matchLabels: {doomed: NAMESPACE}}
  weight: 1
  next: {statusTemplate: 'phase: Failed'}`)
	w.Await("kwok.x-k8s.io/v1alpha1/Stage", "NAMESPACE", func(stage *unstructured.Unstructured) bool { return stage.Object["status"] != nil })
	p.Kill()

	w.Apply(pod("doomed", "fake", "doomed: NAMESPACE"), pod("a-second", "fake", ""))
	playOwnNodes(t, w, "--cidr=10.7.0.0/24")
	assert.Equal(t, "10.7.0.2", field(w.Await("Pod", "a-second", inPhase("Running")), "status", "podIP"))
	assert.Empty(t, field(w.Await("Pod", "doomed", inPhase("Failed")), "status", "podIP"), "a built-in Stage came first")
	lease := w.In("kube-node-lease").Get(leaseKind, w.Namespace+"-fake")
	assert.NotContains(t, lease.Object["spec"], "leaseTransitions")
	assert.Equal(t, w.Get("Node", "NAMESPACE-fake").GetUID(), lease.GetOwnerReferences()[0].UID)
}

func TestLogEndpointIsOnLoopbackForTheAPIServerOnly(t *testing.T) {
	t.Parallel()
	w := testenv.NewWorld(t, shared.Cluster(t))
	apiServerFile := filepath.Join(w.Cluster.Dir, "apiserver-backend-client.pem")
	p := playOwnNodes(t, w, "--server-address=:0", "--client-ca-file="+apiServerFile)
	w.Apply(node("fake", "world: NAMESPACE"), pod("web", "fake", ""))
	w.Await("Pod", "web", inPhase("Running"))
	advertised := w.Await("Node", "NAMESPACE-fake", inPhase("Running"))
	port, _, _ := unstructured.NestedInt64(advertised.Object, "status", "daemonEndpoints", "kubeletEndpoint", "Port")
	address := fmt.Sprint(loopback, ":", port)
	require.True(t, p.Printed("Serving the logs", address))
	assert.Contains(t, fmt.Sprint(advertised.Object["status"]), "address:"+loopback)

	readAs := func(identity tls.Certificate, err error) int {
		require.NoError(t, err)
		// As client-go does, offer the certificate whatever authorities the server names.
		config := &tls.Config{InsecureSkipVerify: true, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &identity, nil }}
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		return status(client, "https://"+address+"/containerLogs/"+w.Namespace+"/web/main")
	}
	assert.Equal(t, http.StatusOK, readAs(tls.LoadX509KeyPair(apiServerFile, apiServerFile)))
	assert.Zero(t, readAs(tls.X509KeyPair(w.Cluster.Config.CertData, w.Cluster.Config.KeyData)))
}

func TestFlagsWinOverAKwokConfiguration(t *testing.T) {
	file := writeFile(t, `{apiVersion: config.kwok.x-k8s.io/v1alpha1, kind: KwokConfiguration,
  options: {manageAllNodes: true, nodeIP: 127.0.0.2, cidr: 10.5.0.0/16, nodePort: 10247, nodeLeaseDurationSeconds: 40}}`)
	prepared := func(args ...string) stages.Options {
		c, flags := &stagesController{}, pflag.NewFlagSet("", pflag.ContinueOnError)
		c.addFlags(flags)
		require.NoError(t, flags.Parse(append(args, "--stages="+file)))
		require.NoError(t, c.prepare(logr.Discard()))
		return c.options
	}
	o := prepared()
	assert.Equal(t, stages.Selection{AllNodes: true}, o.Manage)
	assert.Equal(t, []any{"127.0.0.2", "10.5.0.0/16", uint16(10247), 40 * time.Second}, []any{o.NodeIP, o.PodRange.String(), o.NodePort, o.LeaseDuration})
	assert.Nil(t, o.Kubelet)

	o = prepared("--manage-single-node=one", "--node-lease-duration-seconds=0", "--cidr=10.0.0.0/24")
	assert.Equal(t, stages.Selection{SingleNode: "one"}, o.Manage)
	assert.Equal(t, []any{"127.0.0.2", "10.0.0.0/24", time.Duration(0)}, []any{o.NodeIP, o.PodRange.String(), o.LeaseDuration})
}

func TestConfigIsAnotherNameForStages(t *testing.T) {
	c, flags := &stagesController{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	c.addFlags(flags)
	require.NoError(t, flags.Parse([]string{"--stages=a", "-c", "b", "--config=c"}))
	assert.Equal(t, []string{"a", "b", "c"}, c.files)
}

func stageCRD(t *testing.T) string {
	text, err := crd.Kwok.ReadFile("kwok.x-k8s.io_stages.yaml")
	require.NoError(t, err)
	return string(text)
}
