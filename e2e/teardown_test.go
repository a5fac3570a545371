package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

const kept = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: kept\n  annotations: {tilt.dev/down-policy: keep}"

func (p *project) passCI() {
	p.t.Helper()
	tilt := p.ci()
	p.MakeReady("w")
	tilt.Succeeds()
}

func (p *project) operatorRuns() {
	p.t.Helper()
	operator := p.Get("Deployment", "operator")
	require.NotNil(p.t, operator, "the operator was deleted too soon")
	require.False(p.t, testenv.Terminating(p.Get("CRD", testenv.WidgetCRDName)), "the CRD was deleted too soon")
}

func TestDownLetsFinalizersRunAndLeavesNothing(t *testing.T) {
	p := newProject(t, "two-rows")
	p.passCI()
	p.Hold("Widget", "w")

	down := p.down()
	down.AwaitOutput("waiting for Widget", "/cleanup")
	p.Finalize("Widget", "w", p.operatorRuns)
	down.Succeeds()
	assert.Nil(t, p.Get("CRD", testenv.WidgetCRDName))
	assert.Nil(t, p.Get("Deployment", "operator"))
	assert.Empty(t, p.List("ConfigMap", "crdlink.dev/inventory"))

	p.down().Succeeds()
	p.passCI()
}

func TestDownNamesAStuckFinalizerAndKeepsItsOperator(t *testing.T) {
	p := newProject(t, "two-rows")
	p.passCI()
	p.Hold("Widget", "w")
	p.edit("Tiltfile", `"widget.yaml"`, `"widget.yaml", timeout = "1s"`)

	output := p.down().Fails().Output()
	assert.Contains(t, output, p.Expand("Widget NAMESPACE/w: held by finalizer example.test/cleanup"))
	assert.Contains(t, output, p.Expand("kubectl patch widgets.example.test w -n NAMESPACE"))
	assert.NotEmpty(t, p.Get("Widget", "w").GetFinalizers())
	p.operatorRuns()
}

func TestDownTakesDependentsFirstAndNativeCustomResourcesToo(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("topic.yaml", testenv.Widget("topic", 1))
	p.tiltfile(
		"k8s_yaml(['crd.yaml', 'operator.yaml', 'topic.yaml'])",
		"k8s_link('widget', 'widget.yaml')",
		"local_resource('between', 'true', resource_deps=['widget'])",
		"k8s_resource(new_name='topic', objects=['topic'], resource_deps=['between'])",
	)
	p.passCI()
	p.Hold("Widget", "w")
	p.Hold("Widget", "topic")

	down := p.down()
	down.AwaitOutput("waiting for Widget", "/topic")
	p.Finalize("Widget", "topic", func() { assert.False(t, testenv.Terminating(p.Get("Widget", "w"))) })
	p.Finalize("Widget", "w", p.operatorRuns)
	down.Succeeds()
	assert.Nil(t, p.Get("Deployment", "operator"))
}

func TestDownHonoursNamesKeepAndNamespaces(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("a.yaml", testenv.ConfigMap("a"), "{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-declared}}")
	p.write("b.yaml", testenv.ConfigMap("b"))
	p.write("c.yaml", testenv.ConfigMap("c"), kept)
	p.tiltfile(
		"k8s_link('a', 'a.yaml', namespace='NAMESPACE-made')",
		"k8s_link('b', 'b.yaml', namespace='NAMESPACE-made')",
		"k8s_link('c', 'c.yaml', namespace='NAMESPACE')",
		"k8s_link('d', 'b.yaml', namespace='NAMESPACE-shared', attach='configmap/kube-root-ca.crt')",
	)
	made := p.In("NAMESPACE-made")
	alive := func(namespace string) bool {
		found := p.Get("Namespace", namespace)
		return found != nil && !testenv.Terminating(found)
	}
	p.ci().Succeeds()

	p.down("c").Succeeds()
	assert.Nil(t, p.Get("ConfigMap", "c"))
	assert.NotNil(t, p.Get("ConfigMap", "kept"))
	assert.NotNil(t, made.Get("ConfigMap", "a"))

	p.down("--delete-namespaces", "a").Succeeds()
	assert.Nil(t, made.Get("ConfigMap", "a"))
	assert.False(t, alive("NAMESPACE-declared"))
	assert.True(t, alive("NAMESPACE-made"), "row b still uses it")

	p.down("--delete-namespaces").Succeeds()
	assert.False(t, alive("NAMESPACE-made"))
	assert.True(t, alive("NAMESPACE-shared"), "it holds an attached object")
	assert.True(t, alive("NAMESPACE"), "no row made or declared it")
}

func TestDownDeletesNothingIfTheTiltfileFailsLater(t *testing.T) {
	p := newProject(t, "two-rows")
	p.passCI()
	p.write("Tiltfile", p.read("Tiltfile")+"fail('half-written')")
	assert.Contains(t, p.down().Fails().Output(), "half-written")
	assert.NotNil(t, p.Get("Widget", "w"))
}

func TestAClusterLeftStuckRecoversOnTheNextRun(t *testing.T) {
	p := newProject(t, "two-rows")
	p.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	stranded := p.MakeReady("w")
	p.Hold("Widget", "w")
	p.Delete("CRD", testenv.WidgetCRDName)

	tilt := p.ci()
	tilt.AwaitOutput("widget │", "its CRD is being deleted")
	p.Await("Deployment", "operator")
	p.Finalize("Widget", "w", func() {})
	testenv.Until(t, "the Widget is new", func() bool {
		widget := p.Get("Widget", "w")
		return widget != nil && widget.GetUID() != stranded.GetUID()
	})
	require.False(t, tilt.Exited())
	p.MakeReady("w")
	tilt.Succeeds()
}

func TestTwoProjectsShareAClusterAndACRD(t *testing.T) {
	first := newProject(t, "two-rows")
	second := projectIn(t, first.World, "two-rows")
	second.write("widget.yaml", testenv.Widget("theirs", 1))
	first.passCI()
	tilt := second.ci()
	second.MakeReady("theirs")
	tilt.Succeeds()

	assert.True(t, second.down().Succeeds().Printed("keeping CustomResourceDefinition", "still uses it"))
	assert.Nil(t, first.Get("Widget", "theirs"))
	assert.NotNil(t, first.Get("Widget", "w"))
	first.operatorRuns()

	first.down().Succeeds()
	assert.Nil(t, first.Get("CRD", testenv.WidgetCRDName))
	assert.Nil(t, first.Get("Deployment", "operator"))
}

func TestDisablingDeletesTheRowsObjectsAndEnablingBringsThemBack(t *testing.T) {
	p := newProject(t, "two-rows")
	p.write("widget.yaml", testenv.Widget("w", 1), kept)
	tilt, _ := p.upAndGreen()
	tilt.await("operator", green)
	p.Hold("Widget", "w")

	tilt.command("disable", "operator", "widget")
	tilt.AwaitOutput("widget │", "waiting for Widget")
	p.Finalize("Widget", "w", p.operatorRuns)
	p.AwaitGone("Deployment", "operator")
	assert.NotNil(t, p.Get("CRD", testenv.WidgetCRDName))
	assert.NotNil(t, p.Get("ConfigMap", "kept"))

	tilt.command("enable", "operator", "widget")
	p.MakeReady("w")
	tilt.await("widget", green)
	tilt.await("operator", green)
}

func TestEnablingARowStopsItsCleanUp(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("widget.yaml", testenv.WidgetCRD, testenv.Widget("w", 1), testenv.ConfigMap("settings"))
	tilt, _ := p.upAndGreen()
	settings := p.Get("ConfigMap", "settings")
	p.Hold("Widget", "w")
	tilt.command("disable", "widget")
	p.Await("Widget", "w", testenv.Terminating)

	tilt.command("enable", "widget")
	tilt.AwaitOutput("widget │", "an earlier deletion is under way")
	p.Finalize("Widget", "w", func() {})
	tilt.AwaitOutput("widget │", "no controller has written a status")
	p.MakeReady("w")
	tilt.await("widget", green)
	assert.Equal(t, settings.GetUID(), p.Get("ConfigMap", "settings").GetUID())
}

func TestARowThatIsRenamedMovedOrRemoved(t *testing.T) {
	p := newProject(t, "two-rows")
	p.write("widget.yaml", testenv.Widget("w", 1), testenv.ConfigMap("dropped"))
	p.write("renamed.yaml", testenv.Widget("w", 1))
	tilt, widget := p.upAndGreen()

	p.edit("Tiltfile", `"widget", "widget.yaml"`, `"renamed", "renamed.yaml"`)
	p.AwaitGone("ConfigMap", "dropped")
	tilt.await("renamed", green)
	assert.Equal(t, widget.GetUID(), p.Get("Widget", "w").GetUID())

	p.edit("Tiltfile", `"renamed.yaml"`, `"renamed.yaml", namespace = "NAMESPACE-new"`)
	moved := p.In("NAMESPACE-new")
	moved.MakeReady("w")
	p.AwaitGone("Widget", "w")
	tilt.await("renamed", green)

	withoutLastLine, _, _ := strings.Cut(p.read("Tiltfile"), `k8s_link("renamed"`)
	p.write("Tiltfile", withoutLastLine)
	moved.AwaitGone("Widget", "w")

	tilt.Stop()
	p.operatorRuns()
}

func TestDownKeepsWhatTheYAMLAsksToKeepEvenIfThatWasNeverApplied(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD)
	p.write("data.yaml", testenv.ConfigMap("kept"))
	p.tiltfile("k8s_link('data', 'data.yaml', namespace='NAMESPACE-made')", "k8s_yaml('widget.yaml')")
	p.ci().Succeeds()

	p.write("data.yaml", kept)
	p.edit("widget.yaml", "name: w", "name: w\n  annotations: {tilt.dev/down-policy: keep}")
	p.down("--delete-namespaces").Succeeds()
	assert.NotNil(t, p.Get("Widget", "w"))
	assert.NotNil(t, p.In("NAMESPACE-made").Get("ConfigMap", "kept"))
	assert.False(t, testenv.Terminating(p.Get("Namespace", "NAMESPACE-made")))
}

func TestDownRespectsATiltfileThatLeavesThingsOutOfIt(t *testing.T) {
	p := newProject(t, "two-rows")
	p.write("database.yaml", testenv.ConfigMap("database"))
	p.write("native.yaml", testenv.Widget("native", 1))
	p.Apply(testenv.CRD("Gadget"))
	p.edit("native.yaml", "Widget", "Gadget")
	p.write("guard.tilt", "load('./common.star', 'k8s_link')\nif config.tilt_subcommand != 'down':\n  k8s_link('database', 'database.yaml')\n  k8s_yaml('native.yaml')")
	p.write("Tiltfile", p.read("Tiltfile")+"include('guard.tilt')")
	p.passCI()
	p.Hold("Widget", "w")

	down := p.down()
	p.Finalize("Widget", "w", p.operatorRuns)
	assert.NotContains(t, down.Succeeds().Output(), "warning")
	assert.Nil(t, p.Get("Deployment", "operator"))
	assert.NotNil(t, p.Get("ConfigMap", "database"))
	assert.NotNil(t, p.Get("Gadget", "native"))
}

func TestTwoTiltfilesInOneFolderAreTwoProjects(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("other.yaml", testenv.ConfigMap("other"))
	p.tiltfile("k8s_link('app', 'operator.yaml')")
	p.write("Tiltfile.test", strings.Replace(p.read("Tiltfile"), "operator.yaml", "other.yaml", 1))
	p.ci().Succeeds()
	p.ci("--file", "Tiltfile.test").Succeeds()
	p.down("--file", "Tiltfile.test").Succeeds()
	assert.NotNil(t, p.Get("Deployment", "operator"))
}

func TestTwoRowsRenamedAtOnceDoNotWaitForEachOther(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD)
	rows := func(prefix string, extra bool) {
		for _, name := range []string{"w", "x"} {
			p.write(prefix+name+".yaml", testenv.Widget(name, 1))
			if extra {
				p.write(prefix+name+".yaml", testenv.Widget(name, 1), testenv.ConfigMap(name))
			}
		}
		p.tiltfile("k8s_link('"+prefix+"w', '"+prefix+"w.yaml')", "k8s_link('"+prefix+"x', '"+prefix+"x.yaml')")
	}
	rows("old-", true)
	tilt := p.up()
	w, x := p.MakeReady("w"), p.MakeReady("x")
	tilt.await("old-w", green)
	tilt.await("old-x", green)
	rows("new-", false)
	p.AwaitGone("ConfigMap", "w")
	p.AwaitGone("ConfigMap", "x")
	assert.Equal(t, w.GetUID(), p.Get("Widget", "w").GetUID())
	assert.Equal(t, x.GetUID(), p.Get("Widget", "x").GetUID())
}
