package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/testenv"
)

func hookJob(name, events, podAnnotations string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {helm.sh/hook: %q}}, spec: {backoffLimit: 0,
		template: {metadata: {annotations: {%s}}, spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}}`, name, events, podAnnotations)
}

func TestHooksThroughTheLifeOfARow(t *testing.T) {
	p := newProject(t, "one-row")
	password := "{apiVersion: v1, kind: Secret, metadata: {name: password, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}}"
	others := []string{p.read("operator.yaml"), password, hookJob("bye", "pre-delete", "")}
	p.write("chart.yaml", append(others, hookJob("migrate", "pre-install,pre-upgrade", ""))...)
	p.tiltfile("k8s_link('chart', 'chart.yaml')")
	tilt := p.up()
	tilt.AwaitOutput("chart │", "[migrate-", "[simulated]")
	tilt.await("chart", green)
	first, secret := p.Get("Job", "migrate").GetUID(), p.Get("Secret", "password").GetUID()
	assert.Nil(t, p.Get("Job", "bye"))

	tilt.AwaitOutput("chart │", "Ready:")
	tilt.command("trigger", "chart")
	tilt.AwaitOutput("chart │", "Ready:")
	assert.NotEqual(t, first, p.Get("Job", "migrate").GetUID())
	assert.Equal(t, secret, p.Get("Secret", "password").GetUID(), "a refresh reruns only Jobs and Pods")

	p.write("chart.yaml", append(others, hookJob("migrate", "pre-install,pre-upgrade", "crdlink.dev/simulate-exit-code: '3'"))...)
	tilt.AwaitOutput("chart │", "pre-upgrade hook Job", "its log ends")
	tilt.await("chart", red)
	p.write("chart.yaml", append(others, hookJob("migrate", "pre-install,pre-upgrade", ""))...)
	tilt.AwaitOutput("chart │", "Ready:")
	tilt.command("disable", "chart")
	tilt.AwaitOutput("pre-delete hook Job", "completed")
	p.AwaitGone("Deployment", "operator")
	testenv.Until(t, "the hooks are gone", func() bool { return len(p.List("Job", ""))+len(p.List("Secret", "")) == 0 })
	tilt.Stop()

	assert.Contains(t, p.ci().Succeeds().Output(), "pre-install hook Job")
	assert.NotContains(t, p.ci().Succeeds().Output(), " hook ")
	assert.Contains(t, p.down().Succeeds().Output(), "/bye: completed")
	assert.Empty(t, p.List("Job", ""))
	assert.Empty(t, p.List("Secret", ""))
}

func TestACustomResourceWaitsForTheWebhooksOfItsCRDsRow(t *testing.T) {
	p := newProject(t, "one-row")
	webhook := p.NewWebhook()
	webhook.Deny("seen by the webhook")
	p.Apply(testenv.WidgetCRD) // as if left from an earlier run
	p.write("chart.yaml", testenv.WidgetCRD, webhook.Configuration, hookJob("slow", "pre-install", "crdlink.dev/manual-status: 'true'"))
	p.tiltfile("k8s_link('operator', 'chart.yaml')", "k8s_link('widget', 'widget.yaml')")
	tilt := p.ci()
	tilt.AwaitOutput("widget │", "waiting for ValidatingWebhookConfiguration", `"operator" declares`)
	testenv.Until(t, "the hook has a pod", func() bool { return len(p.List("Pod", "")) == 1 })
	p.Release(p.List("Pod", "")[0].GetName())
	tilt.AwaitOutput("widget │", "trying again", "seen by the webhook")
	assert.Nil(t, p.Get("Widget", "w"))
	webhook.Allow()
	p.MakeReady("w")
	tilt.Succeeds()
}

func TestForwardsReachUndeclaredPortsServicesAndWorkloads(t *testing.T) {
	p := newProject(t, "one-row")
	debugger, database, admin := freePort(t), freePort(t), freePort(t)
	p.write("db.yaml", `{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {selector: {role: primary}, ports: [{port: 5432, targetPort: 6000}]}}`,
		testenv.Pod{Name: "primary", Labels: "role: primary"}.String(), testenv.Pod{Name: "replica", Labels: "role: replica"}.String())
	p.tiltfile(fmt.Sprintf(`k8s_link('db', 'db.yaml', extra_pod_selectors=[{'role': 'replica'}, {'role': 'chosen'}],
		port_forwards=[port_forward(%d, 2345, name='a "debugger", é', host='127.0.0.1')],
		overrides={'service/db': {'port_forwards': '%d:5432'}, 'pod/primary': {'port_forwards': port_forward(%d, 9000)}})`, debugger, database, admin))
	tilt := p.up()
	forwardsTo := func(want ...string) {
		testenv.Until(t, fmt.Sprint("the forwards are ", want), func() bool {
			got := sets.New[string]()
			for _, forward := range tilt.list("portforwards") {
				ports, _, _ := unstructured.NestedSlice(forward.Object, "spec", "forwards")
				got.Insert(fmt.Sprint(text(forward.Object, "spec", "podName"), ":", ports[0].(map[string]any)["containerPort"]))
			}
			return got.Equal(sets.New(want...))
		})
	}
	forwardsTo("replica:2345", "primary:6000", "primary:9000")
	assert.Contains(t, fmt.Sprint(tilt.row("db")), fmt.Sprintf(`name:a "debugger", é url:http://127.0.0.1:%d/`, debugger))

	p.Patch("Pod", "replica", `{"metadata": {"labels": {"role": "primary"}}}`)
	p.Patch("Pod", "primary", `{"metadata": {"labels": {"role": "chosen"}}}`)
	forwardsTo("primary:2345", "replica:6000", "primary:9000")
}
