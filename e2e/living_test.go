package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/testenv"
)

// upAndGreen starts `tilt up` on a project whose row "widget" holds the Widget w, and makes that ready.
func (p *project) upAndGreen() (*tilt, *unstructured.Unstructured) {
	p.t.Helper()
	tilt := p.up()
	widget := p.MakeReady("w")
	tilt.await("widget", green)
	return tilt, widget
}

func TestAWebhookThatAnswersLateIsRetried(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD)
	webhook := p.Webhook()
	tilt := p.ci()
	tilt.AwaitOutput("widget │", "retrying", "failed calling webhook")
	webhook.Allow()
	p.MakeReady("w")
	tilt.Succeeds()
}

func TestAnObjectComesBackWithItsCRD(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD)
	tilt, first := p.upAndGreen()

	p.Delete("CRD", testenv.WidgetCRDName)
	tilt.await("widget", pending)
	p.AwaitGone("CRD", testenv.WidgetCRDName)
	p.Apply(testenv.WidgetCRD)
	second := p.MakeReady("w")
	tilt.await("widget", green)
	assert.NotEqual(t, first.GetUID(), second.GetUID())
	assert.False(t, tilt.Printed("something deleted it"))
}

func TestARowTurnsRedWithTheCauseAndGreenAgainUntouched(t *testing.T) {
	p := newProject(t, "two-rows")
	tilt, before := p.upAndGreen()
	// An apply would undo this.
	p.Patch("Widget", "w", `{"spec": {"size": 9}}`)
	for range 2 {
		p.Report("Widget", "w", "Stalled=True", "the disk is full")
		tilt.await("widget", red)
		tilt.AwaitOutput("widget │", "crdlink: widget failed:")
		tilt.AwaitOutput("widget │", "the disk is full")
		p.MakeReady("w")
		tilt.await("widget", green)
	}
	after := p.Get("Widget", "w")
	assert.Equal(t, before.GetUID(), after.GetUID())
	assert.EqualValues(t, 2, after.GetGeneration())
}

func TestAFailureThatMayPassAndATimeoutOnlyWarnUnderUp(t *testing.T) {
	p := newProject(t, "short-timeout")
	p.edit("Tiltfile", "6s", "1s")
	p.Apply(testenv.WidgetCRD)
	tilt, _ := p.upAndGreen()
	p.Report("Widget", "w", "Degraded=True", "one member is down")
	tilt.AwaitOutput("widget │", "failing", "one member is down")
	tilt.AwaitOutput("widget │", "warning: widget is still not ready after 1s")
	tilt.await("widget", pending)
	p.MakeReady("w")
	tilt.await("widget", green)
}

func TestARegressionKeepsCIFromPassing(t *testing.T) {
	p := newProject(t, "two-rows")
	p.tiltfile("k8s_link('widget', ['crd.yaml', 'widget.yaml'])", "k8s_link('other', attach='configmap/go')")
	tilt := p.ci()
	p.MakeReady("w")
	tilt.await("widget", green)
	p.Report("Widget", "w", "Ready=False", "rebalancing")
	tilt.await("widget", pending)
	p.Apply(testenv.ConfigMap("go"))
	tilt.await("other", green)
	p.Report("Widget", "w", "Stalled=True", "it never came back")
	assert.Contains(t, tilt.failsWith("widget", 2), "it never came back")
}

func TestRefreshAppliesAgainAndDeletesNothing(t *testing.T) {
	p := newProject(t, "two-rows")
	p.write("widget.yaml", testenv.Widget("w", 1), testenv.ConfigMap("settings"))
	tilt, widget := p.upAndGreen()
	crd := p.Get("CRD", testenv.WidgetCRDName)

	p.Delete("ConfigMap", "settings")
	tilt.await("widget", red)
	tilt.AwaitOutput("widget │", "something deleted it")
	require.Nil(t, p.Get("ConfigMap", "settings"), "the row must not fight whoever deleted it")

	for _, row := range []string{"operator", "widget"} {
		tilt.awaitRestart(row, func() { tilt.command("trigger", row) })
		tilt.await(row, green)
	}
	assert.NotNil(t, p.Get("ConfigMap", "settings"))
	assert.Equal(t, widget.GetUID(), p.Get("Widget", "w").GetUID())
	assert.Equal(t, crd.GetUID(), p.Get("CRD", testenv.WidgetCRDName).GetUID())
}

func TestEditsAreAppliedAndABrokenOneLosesNothing(t *testing.T) {
	p := newProject(t, "two-rows")
	p.write("widget.yaml", testenv.Widget("w", 1), testenv.ConfigMap("old"))
	tilt, widget := p.upAndGreen()

	p.write("widget.yaml", "kind: [")
	tilt.await("(Tiltfile)", red)
	assert.Equal(t, green, tilt.colour("widget"))

	p.write("widget.yaml", strings.Replace(testenv.Widget("w", 2), "size", "sise", 1))
	tilt.await("widget", red)
	tilt.AwaitOutput("widget │", "widget.yaml:1", ".spec.sise")
	require.NotNil(t, p.Get("ConfigMap", "old"), "nothing is pruned until all is applied")

	p.write("widget.yaml", testenv.Widget("w", 2))
	p.Await("Widget", "w", testenv.Generation(2))
	p.AwaitGone("ConfigMap", "old")
	tilt.await("widget", pending)
	assert.Equal(t, widget.GetUID(), p.MakeReady("w").GetUID())
	tilt.await("widget", green)
}

func TestWhatLeftTheYAMLBetweenRunsIsPruned(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile("k8s_link('a', 'a.yaml')", "k8s_link('b', 'b.yaml', resource_deps=['a'])")
	p.write("a.yaml", testenv.ConfigMap("stays"), testenv.ConfigMap("goes"), testenv.ConfigMap("moves"), testenv.ConfigMap("turns-native"), testenv.WidgetCRD)
	p.write("b.yaml", testenv.ConfigMap("b"))
	p.ci().Succeeds()
	moves, native := p.Get("ConfigMap", "moves"), p.Get("ConfigMap", "turns-native")

	p.write("a.yaml", testenv.ConfigMap("stays"))
	p.write("b.yaml", testenv.ConfigMap("b"), testenv.ConfigMap("moves"))
	p.write("native.yaml", testenv.ConfigMap("turns-native"))
	p.write("Tiltfile", p.read("Tiltfile")+"k8s_yaml('native.yaml')\nk8s_resource(new_name='native', objects=['turns-native'], resource_deps=['a'])")
	p.ci().Succeeds()
	assert.Nil(t, p.Get("ConfigMap", "goes"))
	assert.NotNil(t, p.Get("ConfigMap", "stays"))
	assert.NotNil(t, p.Get("CRD", testenv.WidgetCRDName))
	assert.Equal(t, moves.GetUID(), p.Get("ConfigMap", "moves").GetUID())
	assert.Equal(t, native.GetUID(), p.Get("ConfigMap", "turns-native").GetUID())
}

func TestAManualRowHoldsEditsBackAndOnlyWarns(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile("k8s_link('widget', ['crd.yaml', 'widget.yaml'], trigger_mode=TRIGGER_MODE_MANUAL)", "k8s_link('later', 'operator.yaml', auto_init=False)")
	tilt, _ := p.upAndGreen()

	p.write("widget.yaml", testenv.Widget("w", 2))
	tilt.AwaitOutput("widget │", "The edit is held back")
	p.Report("Widget", "w", "Stalled=True", "the disk is full")
	tilt.AwaitOutput("widget │", "warning: widget failed")
	testenv.Until(t, "the row is pending", func() bool { return text(tilt.row("widget"), "status", "runtimeStatus") == "pending" })
	require.EqualValues(t, 1, p.Get("Widget", "w").GetGeneration())
	require.Nil(t, p.Get("Deployment", "operator"))

	tilt.command("trigger", "widget")
	tilt.command("trigger", "later")
	p.Await("Widget", "w", testenv.Generation(2))
	p.MakeReady("w")
	tilt.await("widget", green)
	tilt.await("later", green)
}

func TestAttachedObjectsAreJudgedButNeverTouched(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile("k8s_link('widget', attach=['Widget.example.test/w', 'deploy/operator'])", "app(after='widget')")
	tilt := p.ci()
	tilt.AwaitOutput("widget │", "Deployment", "does not exist")
	p.Apply(testenv.WidgetCRD, testenv.Widget("w", 1), p.read("operator.yaml"))
	tilt.AwaitOutput("widget │", "[simulated] pod", "/operator-")
	widget := p.MakeReady("w")
	tilt.Succeeds()
	assert.Contains(t, p.appSaw(), "all is well")

	p.down().Succeeds()
	assert.Empty(t, widget.GetAnnotations())
	assert.NotNil(t, p.Get("Widget", "w"))
	assert.NotNil(t, p.Get("Deployment", "operator"))
}

func TestPortForwardsGoToAReadyPodThatDeclaresThePort(t *testing.T) {
	p := newProject(t, "one-row")
	port := freePort(t)
	p.tiltfile(fmt.Sprintf("k8s_link('widget', ['crd.yaml', 'widget.yaml'], port_forwards='%d:9092', links='http://docs.invalid/', labels='data')", port))
	tilt, widget := p.upAndGreen()
	tilt.AwaitOutput("widget │", "is not forwarded: no pod is ready for it")
	forwardsTo := func(want string) {
		testenv.Until(t, "the forward goes to "+want, func() bool {
			var got []string
			for _, forward := range tilt.list("portforwards") {
				got = append(got, text(forward.Object, "spec", "podName"))
			}
			return strings.Join(got, ",") == want
		})
	}

	p.Apply(testenv.Pod{Name: "broker", Owner: widget, Port: 9092}.String())
	p.Apply(testenv.Pod{Name: "newer", Owner: widget, Port: 80}.String(), testenv.Pod{Name: "spare", Owner: widget, Port: 9092, Held: true}.String())
	tilt.AwaitOutput("widget │", "[simulated] pod", "/newer")
	forwardsTo("broker")
	p.Delete("Pod", "broker")
	forwardsTo("")
	p.Release("spare")
	forwardsTo("spare")
	assert.Contains(t, fmt.Sprint(tilt.row("widget")), fmt.Sprintf("http://localhost:%d/", port))

	tilt.command("disable", "widget")
	forwardsTo("")
	testenv.Until(t, "the discovery is gone", func() bool { return len(tilt.list("kubernetesdiscoveries")) == 0 })
}

func TestAnOperatorFromAHelmReleaseIsAsGoodAsOneFromARow(t *testing.T) {
	p := newProject(t, "helm-release")
	p.write("operator-chart/crds/crd.yaml", testenv.WidgetCRD)
	p.write("operator-chart/templates/operator.yaml", p.read("operator.yaml"))

	tilt := p.ci()
	p.Report("Widget", "w", "Stalled=True", "size 1 is not on offer")
	assert.Contains(t, tilt.failsWith("widget", 2), "size 1 is not on offer")
	require.Empty(t, p.appSaw())

	p.MakeReady("w")
	p.Hold("Widget", "w")
	// The first Tilt may have ended in the middle of the installation.
	p.start("helm", "uninstall", "operator", "--ignore-not-found").Succeeds()
	p.ci().Succeeds()
	assert.Contains(t, p.appSaw(), "all is well")

	down := p.down()
	p.Finalize("Widget", "w", func() { assert.NotNil(t, p.Get("Deployment", "operator")) })
	down.Succeeds()
	assert.Nil(t, p.Get("Deployment", "operator"))
}

func TestALoadThatFailsHalfWayChangesNoRow(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("widget.yaml", testenv.WidgetCRD, testenv.Widget("w", 1), testenv.ConfigMap("moving"))
	p.write("second.yaml", testenv.ConfigMap("second"))
	p.tiltfile("k8s_link('widget', 'widget.yaml')", "k8s_link('second', 'second.yaml')")
	tilt, _ := p.upAndGreen()
	moving := p.Get("ConfigMap", "moving")

	p.write("second.yaml", "kind: [")
	tilt.AwaitOutput("second.yaml:1: not valid YAML")
	p.write("widget.yaml", testenv.WidgetCRD, testenv.Widget("w", 1))
	tilt.AwaitOutput("File Changed", "widget.yaml")
	tilt.AwaitOutput("second.yaml:1: not valid YAML")
	tilt.awaitRestart("widget", func() { tilt.command("trigger", "widget") })
	tilt.await("widget", green)
	p.Report("Widget", "w", "Stalled=True", "the disk is full")
	tilt.await("widget", red)
	assert.Equal(t, moving.GetUID(), p.Get("ConfigMap", "moving").GetUID())
}

func TestARowWhoseJobHasExpiredStillRecovers(t *testing.T) {
	p := newProject(t, "two-rows")
	p.write("widget.yaml", testenv.Widget("w", 1),
		"{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}")
	tilt, _ := p.upAndGreen()
	p.AwaitGone("Job", "j")
	p.Report("Widget", "w", "Stalled=True", "the disk is full")
	tilt.await("widget", red)
	p.MakeReady("w")
	tilt.await("widget", green)
	assert.False(t, tilt.Printed("something deleted it"))
}
