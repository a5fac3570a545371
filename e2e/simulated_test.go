package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/crdlink/crdlink/internal/testenv"
)

// simulatedServer is a Service with pods, which the sandbox only plays.
const simulatedServer = `apiVersion: v1
kind: Service
metadata: {name: server}
spec: {selector: {app: server}, ports: [{port: 443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  selector: {matchLabels: {app: server}}
  template: {metadata: {labels: {app: server}}, spec: {containers: [{name: app, image: app}]}}`

// linesOf counts the lines of a row's log that hold text.
func (t *tilt) linesOf(row, text string) (count int) {
	for line := range strings.Lines(t.Output()) {
		if strings.HasPrefix(strings.TrimSpace(line), row+" │") && strings.Contains(line, text) {
			count++
		}
	}
	return count
}

func TestRowsSayOnceWhatWasSkipped(t *testing.T) {
	p := newProjectAlone(t, "one-row")
	p.write("operator.yaml", simulatedServer, `apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: example.test}
webhooks:
  - name: check.example.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: NAMESPACE, name: server}}
    objectSelector: {matchLabels: {check: "yes"}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]`, `apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.metrics.example.test}
spec: {group: metrics.example.test, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: NAMESPACE, name: server}}`)
	checked := func(name string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + ", labels: {check: 'yes'}}"
	}
	p.write("first.yaml", checked("a"), checked("b"))
	p.write("second.yaml", checked("c"))
	p.write("unseen.yaml", testenv.ConfigMap("d"))
	p.tiltfile("k8s_link('operator', 'operator.yaml')", "[k8s_link(name, name + '.yaml', resource_deps=['operator']) for name in ['first', 'second', 'unseen']]")

	ci := p.ci()
	ci.Succeeds()
	for row, want := range map[string]int{"operator": 0, "first": 1, "second": 1, "unseen": 0} {
		assert.Equal(t, want, ci.linesOf(row, p.Expand("webhook check.example.test was skipped because its pods are simulated")), row)
	}
	assert.Equal(t, 1, ci.linesOf("operator", "it was skipped because its pods are simulated"))
	assert.True(t, ci.Printed(p.Expand("v1.metrics.example.test"), "it was skipped"))
}

func TestASimulatedConversionWebhookFailsItsRow(t *testing.T) {
	p := newProjectAlone(t, "one-row")
	p.write("operator.yaml", simulatedServer, `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gizmos.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Gizmo, plural: gizmos}
  versions:
    - {name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: NAMESPACE, name: server}}}`)
	p.write("gizmo.yaml", "apiVersion: example.test/v1\nkind: Gizmo\nmetadata: {name: g}")
	p.tiltfile("k8s_link('operator', 'operator.yaml')", "k8s_link('gizmo', 'gizmo.yaml', resource_deps=['operator'])")

	// A row that went on trying would outlast the test's wait.
	log := p.ci().failsWith("gizmo", 5)
	assert.Contains(t, log, "conversion webhook")
	assert.Contains(t, log, p.Expand("Service NAMESPACE/server because its pods are simulated"))

	p.edit("gizmo.yaml", "example.test/v1", "example.test/v2")
	p.ci().Succeeds()
}
