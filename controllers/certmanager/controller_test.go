package certmanager_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/controllers/certmanager"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

const certificateKind = "cert-manager.io/v1/Certificate"

func object(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: cert-manager.io/v1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
}

func says(reason string) func(*unstructured.Unstructured) bool {
	return func(obj *unstructured.Unstructured) bool {
		conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
		observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
		if len(conditions) != 1 || observed != obj.GetGeneration() {
			return false
		}
		ready := conditions[0].(map[string]any)
		return ready["reason"] == reason && ready["observedGeneration"] == observed && (ready["status"] == "True") == (reason == "Ready")
	}
}

func dataOf(t *testing.T, secret *unstructured.Unstructured, key string) []byte {
	encoded, _, _ := unstructured.NestedString(secret.Object, "data", key)
	data, err := base64.StdEncoding.DecodeString(encoded)
	require.NoError(t, err)
	return data
}

// verify checks a Secret as a webhook's server and the API server would.
func verify(t *testing.T, secret *unstructured.Unstructured, name string) {
	pair, err := tls.X509KeyPair(dataOf(t, secret, "tls.crt"), dataOf(t, secret, "tls.key"))
	require.NoError(t, err)
	options := x509.VerifyOptions{DNSName: name, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM(dataOf(t, secret, "ca.crt"))
	options.Intermediates.AppendCertsFromPEM(dataOf(t, secret, "tls.crt"))
	_, err = pair.Leaf.Verify(options)
	assert.NoError(t, err)
}

func TestTheStandIn(t *testing.T) {
	w := testenv.NewWorld(t, testenv.Sandbox(t, sandbox.Options{Bare: true}))
	direct, err := client.New(w.Cluster.Config, client.Options{})
	require.NoError(t, err)
	require.NoError(t, certmanager.Register(t.Context(), direct, direct, true))
	w.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: stand-in},
		roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: stand-in}]}`,
		object("ClusterIssuer", "self", "selfSigned: {}"), object("Issuer", "root", "ca: {secretName: root}"),
		object("Certificate", "leaf", "secretName: leaf, dnsNames: [a.svc], issuerRef: {name: middle}"))
	controller := &testenv.Controller{World: w, User: "stand-in", Scheme: scheme.Scheme, Setup: certmanager.Setup}
	controller.Start()
	defer controller.Stop()

	t.Run("a chain of authorities issues a certificate that verifies", func(t *testing.T) {
		w.Await(certificateKind, "leaf", says("Pending"))
		w.Apply(object("Issuer", "middle", "ca: {secretName: middle}"),
			object("Certificate", "middle", "secretName: middle, commonName: middle, isCA: true, privateKey: {algorithm: Ed25519}, issuerRef: {name: root}"),
			object("Certificate", "root", "secretName: root, commonName: root, isCA: true, privateKey: {algorithm: ECDSA}, issuerRef: {name: self, kind: ClusterIssuer}"))
		w.Await(certificateKind, "leaf", says("Ready"))
		w.Await("cert-manager.io/v1/Issuer", "middle", says("Ready"))
		verify(t, w.Get("Secret", "leaf"), "a.svc")
		assert.Equal(t, dataOf(t, w.Get("Secret", "root"), "tls.crt"), dataOf(t, w.Get("Secret", "leaf"), "ca.crt"))
	})

	t.Run("an edit or a lost Secret issues again, and injections follow", func(t *testing.T) {
		const asks = "annotations: {cert-manager.io/inject-ca-from: NAMESPACE/own}"
		w.Apply(object("Certificate", "own", "secretName: own, dnsNames: [a.svc], issuerRef: {name: self, kind: ClusterIssuer}"),
			`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: v, `+asks+`},
			webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: n1, name: s}}}]}`,
			`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.served.test, `+asks+`},
			spec: {group: served.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: n1, name: s}}}`, testenv.WidgetCRD)
		w.Patch("CRD", testenv.WidgetCRDName, `{"metadata": {"annotations": {"cert-manager.io/inject-ca-from": "NAMESPACE/own"}},
			"spec": {"conversion": {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"namespace": "n1", "name": "s"}}}}}}`)
		w.Await(certificateKind, "own", says("Ready"))
		w.Patch(certificateKind, "own", `{"spec": {"dnsNames": ["b.svc"]}}`)
		w.Await(certificateKind, "own", says("Ready"))
		verify(t, w.Get("Secret", "own"), "b.svc")

		w.Delete("Secret", "own")
		bundle := base64.StdEncoding.EncodeToString(dataOf(t, w.Await("Secret", "own"), "ca.crt"))
		for kind, name := range map[string]string{"ValidatingWebhookConfiguration": "v", "APIService": "v1.served.test", "CRD": testenv.WidgetCRDName} {
			w.Await(kind, name, func(obj *unstructured.Unstructured) bool {
				return strings.Contains(fmt.Sprint(obj.Object), "caBundle:"+bundle)
			})
		}
		w.Delete("APIService", "v1.served.test")
	})

	t.Run("what it cannot do is not Ready, and destroys nothing", func(t *testing.T) {
		const self = ", issuerRef: {name: self, kind: ClusterIssuer}"
		w.Apply(object("Issuer", "acme", "acme: {server: x}"), "{apiVersion: v1, kind: Secret, metadata: {name: theirs}, stringData: {tls.key: precious}}")
		for i, c := range [][2]string{
			{"secretName: a, commonName: a, issuerRef: {name: acme}", "NotSimulated"},
			{"secretName: a, commonName: a, issuerRef: {name: a, kind: StepIssuer, group: example.com}", "NotSimulated"},
			{"secretName: a, commonName: a, keystores: {jks: {create: true}}" + self, "NotSimulated"},
			{"secretName: a" + self, "Invalid"},
			{"secretName: a, dnsNames: 7" + self, "Invalid"},
			{"secretName: a, commonName: a, privateKey: {size: 7}" + self, "Invalid"},
			{"secretName: theirs, commonName: a" + self, "Invalid"},
			{"secretName: leaf, commonName: a" + self, "Invalid"},
		} {
			name := fmt.Sprint("c", i)
			w.Apply(object("Certificate", name, c[0]))
			w.Await(certificateKind, name, says(c[1]))
		}
		w.Await("cert-manager.io/v1/Issuer", "acme", says("NotSimulated"))
		assert.Equal(t, "precious", string(dataOf(t, w.Get("Secret", "theirs"), "tls.key")))
		verify(t, w.Get("Secret", "leaf"), "a.svc")
	})

	t.Run("a restart writes only what is new", func(t *testing.T) {
		controller.Stop()
		before := controller.Writes.Load()
		w.Apply(object("Certificate", "z", "secretName: z"))
		controller.Start()
		w.Await(certificateKind, "z", says("Invalid"))
		assert.EqualValues(t, 1, controller.Writes.Load()-before)
	})

	t.Run("it refuses to run beside a real cert-manager", func(t *testing.T) {
		w.Patch("CRD", "issuers.cert-manager.io", `{"metadata": {"labels": null}}`)
		assert.ErrorContains(t, certmanager.Register(t.Context(), direct, direct, true), "has the real CRD issuers.cert-manager.io")
		assert.NoError(t, certmanager.Register(t.Context(), direct, direct, false))
	})
}
