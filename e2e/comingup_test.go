package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

func TestAnObjectIsAppliedWhenItsCRDArrives(t *testing.T) {
	p := newProject(t, "late-crd")
	tilt := p.ci()
	tilt.AwaitOutput("widget │", "waiting for its CRD")
	tilt.await("operator", green)

	p.Apply(testenv.WidgetCRD)
	tilt.AwaitOutput("widget │", "no controller has written a status")
	p.MakeReady("w")
	tilt.Succeeds()
	assert.Contains(t, p.appSaw(), "all is well")
}

func TestAnObjectMayComeBeforeItsCRDInOneFile(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("widget.yaml", testenv.Widget("w", 1), testenv.WidgetCRD)
	for range 3 {
		tilt := p.ci()
		p.MakeReady("w")
		tilt.Succeeds()
		p.RemoveWidgetCRD()
	}
}

func TestAnObjectThatStaysUnreadyFailsAtTheTimeout(t *testing.T) {
	p := newProject(t, "short-timeout")
	p.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	p.Report("Widget", "w", "Ready=False", "the licence server is silent")
	last := p.ci().Fails().LastLines(4)
	assert.Contains(t, last, "widget not ready after 6s")
	assert.Contains(t, last, "the licence server is silent")
	assert.Empty(t, p.appSaw())
}

func TestAStalledObjectFailsAtOnce(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD)
	tilt := p.ci()
	p.Report("Widget", "w", "Stalled=True", "size 1 is not on offer")
	last := tilt.Fails().LastLines(4)
	assert.Contains(t, last, "widget failed:")
	assert.Contains(t, last, "size 1 is not on offer")
	assert.Empty(t, p.appSaw())
}

func TestReadinessOfAnOlderGenerationDoesNotCount(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD, testenv.Widget("w", 5))
	p.MakeReady("w")
	tilt := p.ci()
	tilt.AwaitOutput("widget │", "waiting", "generation")
	p.MakeReady("w")
	tilt.Succeeds()
	assert.Contains(t, p.appSaw(), "observedGeneration: 2")
}

func TestTheAppWaitsForTheObjectNotForItsFirstPod(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD)
	tilt := p.ci()
	widget := p.Report("Widget", "w", "Ready=False", "starting")
	for i := range 3 {
		name := fmt.Sprint("member-", i)
		p.Apply(testenv.Pod{Name: name, Owner: widget}.String())
		tilt.AwaitOutput("widget │", "[simulated] pod", name, "is ready")
		require.Equal(t, pending, tilt.colour("widget"))
	}
	p.MakeReady("w")
	tilt.Succeeds()
	assert.Contains(t, p.appSaw(), "all is well")
}

func TestAnOlderPodThatCannotBeScheduledHoldsTheRowUntilItsTimeout(t *testing.T) {
	p := newProject(t, "short-timeout")
	p.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	widget := p.MakeReady("w")
	p.Apply(testenv.Pod{Name: "older", Owner: widget, Unschedulable: true}.String(), testenv.Pod{Name: "newer", Owner: widget}.String())
	last := p.ci().Fails().LastLines(4)
	assert.Contains(t, last, "/older")
	assert.Contains(t, last, "node affinity/selector")
	assert.Empty(t, p.appSaw())
}

func TestWaitingRowsHoldUpNothing(t *testing.T) {
	p := newProject(t, "five-rows")
	tilt := p.ci()
	testenv.Until(t, "all five rows wait", func() bool { return strings.Count(tilt.Output(), "waiting for its CRD") >= 5 })
	tilt.command("trigger", "install")
	for i := range 5 {
		p.MakeReady(fmt.Sprint("w", i))
	}
	tilt.Succeeds()
}

func TestAnInstallerDeclaredLaterStillRuns(t *testing.T) {
	p := newProject(t, "five-rows")
	p.edit("Tiltfile", ", trigger_mode = TRIGGER_MODE_MANUAL, auto_init = False", "")
	tilt := p.ci()
	for i := range 5 {
		p.MakeReady(fmt.Sprint("w", i))
	}
	tilt.Succeeds()
}

func TestAVersionThatIsNotServedNamesThoseThatAre(t *testing.T) {
	p := newProject(t, "two-rows")
	p.write("widget.yaml", testenv.ConfigMap("beside"), strings.Replace(testenv.Widget("w", 1), "/v1", "/v1beta1", 1))
	last := p.ci().failsWith("widget", 4)
	assert.Contains(t, last, "widget.yaml:7")
	assert.Contains(t, last, p.Expand("version v1beta1 is not served; only example.test/v1 is served"))
}

func TestAWaitNamesTheDisabledRowThatDefinesTheKind(t *testing.T) {
	p := newProject(t, "two-rows")
	tilt := p.up("widget")
	tilt.AwaitOutput("widget │", `"operator" defines it, and is disabled`)
	tilt.command("enable", "operator")
	p.MakeReady("w")
	tilt.await("widget", green)
}

func TestWaitForCRDsGatesANativeResource(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile(
		"wait_for_crds('kinds', ['Widget.example.test', 'gadgets.example.test'])",
		"k8s_yaml('widget.yaml')",
		"k8s_resource(new_name='native', objects=['w'], resource_deps=['kinds'])",
	)
	tilt := p.ci()
	tilt.AwaitOutput("kinds │", "gadgets", "waiting")
	p.Apply(testenv.WidgetCRD)
	tilt.AwaitOutput("kinds │", "kind Widget", "ready")
	require.Nil(t, p.Get("Widget", "w"))
	p.Apply(testenv.CRD("Gadget"))
	tilt.Succeeds()
	assert.NotNil(t, p.Get("Widget", "w"))
}

func TestCIWorksWithoutAWebPort(t *testing.T) {
	p := newProject(t, "two-rows")
	tilt := p.start("tilt", "ci", "--port=0")
	p.MakeReady("w")
	tilt.Succeeds()
}

func TestPodsInAnotherNamespace(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile("k8s_link('widget', 'widget.yaml', extra_pod_selectors={'of': 'NAMESPACE'})")
	p.Apply(testenv.WidgetCRD, "{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-data}}")
	elsewhere := p.In("NAMESPACE-data")
	elsewhere.Await("ServiceAccount", "default")
	elsewhere.Apply(testenv.Pod{Name: "far", Labels: "of: " + p.Namespace}.String())

	tilt := p.up()
	p.MakeReady("w")
	tilt.AwaitOutput("widget │", p.Expand("none matches of=NAMESPACE in namespace NAMESPACE; some do in NAMESPACE-data"))
	require.Equal(t, pending, tilt.colour("widget"))

	p.edit("Tiltfile", "})", "}, pod_namespaces=['NAMESPACE-data'])")
	tilt.AwaitOutput("widget │", "[simulated] pod", "-data/far")
	tilt.await("widget", green)
}
