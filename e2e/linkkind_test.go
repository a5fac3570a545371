package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/testenv"
)

const servingWidgets = `link_kind('Widget.example.test', ready='.status.mode == "serving"', extra_pod_selectors={'widget': '{name}'}, ignore_pods={'helps': '{name}'})`

func TestAKindIsDeclaredOnceForEveryRow(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD, testenv.Widget("attached", 1))
	p.write("native.yaml", testenv.Widget("native", 1))
	p.write("own.yaml", testenv.Widget("own", 1))
	rows := []string{
		"k8s_link('widget', 'widget.yaml')", "k8s_link('attached', attach='widgets.example.test/attached')",
		`k8s_link('own', 'own.yaml', ready='.status.mode == "own"')`,
		"k8s_yaml('native.yaml')", "k8s_resource(new_name='native', objects=['native'])", "watch_crds()",
	}
	p.tiltfile(slices.Concat([]string{servingWidgets}, rows, []string{servingWidgets, "link_kind('widgets.example.test', check_generation=True)"})...)
	tilt := p.up()
	widgets := map[string]string{"widget": "w", "attached": "attached", "own": "own", "custom-resources": "native"}
	for row, name := range widgets {
		p.Apply(testenv.Pod{Name: "helper-of-" + name, Labels: "helps: " + name, Held: true, Owner: p.MakeReady(name)}.String())
		p.Patch("Widget", name, `{"status": {"mode": "serving"}}`, "status")
		testenv.Until(t, row+" waits for its pods", func() bool { return tilt.Printed("pods of Widget", "none matches widget="+name) })
		assert.Equal(t, pending, tilt.colour(row))
		p.Apply(testenv.Pod{Name: "of-" + name, Labels: "widget: " + name}.String())
	}
	for _, row := range []string{"widget", "attached", "custom-resources"} {
		tilt.await(row, green)
	}
	assert.Equal(t, pending, tilt.colour("own"), "a row's own argument wins")

	applied := p.Get("Widget", "w").GetResourceVersion()
	p.tiltfile(append(rows, strings.Replace(servingWidgets, "serving", "own", 1))...)
	for row := range widgets {
		tilt.await(row, pending)
	}
	assert.Equal(t, applied, p.Get("Widget", "w").GetResourceVersion())
	p.tiltfile(append(rows, "link_kind('Widget.example.test', wait=False)")...)
	for row := range widgets {
		tilt.await(row, green)
	}
	p.tiltfile(rows...)
	tilt.await("widget", pending) // for the helper pod, which counts again
}

func TestAKindWaitsForTheKindsThatItNeeds(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile("k8s_link('widget', ['crd.yaml', 'widget.yaml'])", "link_kind('Wigdet.example.test', wait=False)",
		"link_kind('Widget.example.test', kinds='Part.example.test', extra_pod_selectors={'of': '{namespace}.{name}'}, pod_namespaces='{namespace}-pods')")
	far := p.In("NAMESPACE-pods")
	p.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-pods}}")
	far.Await("ServiceAccount", "default")
	far.Apply(testenv.Pod{Name: "far", Labels: "of: " + p.Namespace + ".w"}.String())
	tilt := p.up()
	tilt.AwaitOutput("widget │", "link_kind says that it needs Part.")
	assert.Nil(t, p.Get("Widget", "w"))
	p.Apply(testenv.CRD("Part"))
	p.MakeReady("w")
	tilt.AwaitOutput("widget │", "Ready: 2 objects, 1 pod")
	tilt.AwaitOutput("widget │", "link_kind names Wigdet.")
	tilt.Stop()
	p.down().Succeeds()
	assert.Nil(t, p.Get("CRD", testenv.WidgetCRDName))
}

func TestConflictingDeclarationsFailTheLoad(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("vendor/Tiltfile", "load('CHECKOUT/extensions/kafka/../crdlink/Tiltfile', 'link_kind')\nlink_kind('widgets.example.test', ready='.status.theirs')")
	p.tiltfile("link_kind('Widget.example.test', ready='.status.ours')", "include('vendor/Tiltfile')")
	output := p.ci().Fails()
	assert.True(t, output.Printed("ready: two declarations disagree"))
	assert.True(t, output.Printed(`ready=".status.ours") in `, "my project"))
	assert.True(t, output.Printed(`ready=".status.theirs") in `, "my project/vendor"))
}

func TestAFailingRowWarnsAtItsTimeout(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile("k8s_link('widget', ['crd.yaml', 'widget.yaml'], timeout='3s', grace_period='0s')")
	p.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	p.Report("Widget", "w", "Degraded=True", "the disk is slow")
	assert.Contains(t, p.ci().Fails().Output(), "has not recovered in 0s")
	tilt := p.up()
	tilt.AwaitOutput("widget │", "warning: widget is still not ready after 3s")
	tilt.AwaitOutput("widget │", "the disk is slow")
}

func TestAKafkaInAPlainRowHasItsBrokers(t *testing.T) {
	p := newProjectAlone(t, "one-row")
	objects, err := manifest.ReadPath(filepath.Join(testenv.Root(), "tilt_modules", "kafka", "cluster.yaml"))
	require.NoError(t, err)
	for _, obj := range objects {
		text, err := obj.MarshalJSON()
		require.NoError(t, err)
		p.write(obj.GetKind()+".json", string(text))
	}
	p.tiltfile("load('CHECKOUT/extensions/kafka/Tiltfile', 'strimzi')", "k8s_link('pool', 'KafkaNodePool.json', namespace='kafka')",
		"k8s_link('cluster', 'Kafka.json', namespace='kafka')", "strimzi()")
	assert.True(t, p.ci().Succeeds().Printed("cluster │", "Ready: 1 object, 4 pods"))
}
