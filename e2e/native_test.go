package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

const watcher = "custom-resources"

func TestWatchCRDsHasTiltApplyAgainAndDeletesNothing(t *testing.T) {
	p := newProject(t, "native")
	tilt := p.up()
	tilt.await("widget", red)
	tilt.AwaitOutput("widget: waiting", "is not served yet")
	claim := p.Get("PersistentVolumeClaim", "data")
	require.NotNil(t, claim)

	webhook := p.Webhook()
	p.Apply(testenv.WidgetCRD)
	tilt.AwaitOutput("widget │", "failed calling webhook")
	webhook.Allow()
	widget := p.Report("Widget", "w", "Ready=False", "starting")
	p.Apply(testenv.Pod{Name: "member", Owner: widget}.String())
	tilt.await("widget", green)
	require.Equal(t, pending, tilt.colour(watcher))

	p.MakeReady("w")
	tilt.await(watcher, green)
	tilt.await("app", green)
	assert.Equal(t, claim.GetUID(), p.Get("PersistentVolumeClaim", "data").GetUID())
	assert.Equal(t, 1, strings.Count(tilt.Output(), "/member: container main is running"), "a pod that Tilt found is not linked twice")
}

func TestWatchCRDsKeepsCIFromPassingEarly(t *testing.T) {
	p := newProject(t, "native")
	p.Apply(testenv.WidgetCRD)
	p.edit("Tiltfile", `k8s_kind("Widget")`, `k8s_kind("Widget", pod_readiness = "ignore")`)
	tilt := p.ci()
	tilt.AwaitOutput("Widget", "(widget): waiting: no controller has written a status")
	p.Report("Widget", "w", "Stalled=True", "size 1 is not on offer")
	assert.Contains(t, tilt.failsWith("custom-resources", 2), "size 1 is not on offer")
	assert.Nil(t, p.Get("Deployment", "operator"), "the app that depends on the watcher")

	p.MakeReady("w")
	p.ci().Succeeds()
	p.Hold("Widget", "w")
	down := p.down()
	p.Finalize("Widget", "w", p.operatorRuns)
	down.Succeeds()
}

func TestWatchCRDsLinksPodsThatTiltMisses(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.CRD("ClusterWidget"), "{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-far}}")
	p.write("widget.yaml", testenv.Custom("ClusterWidget", "w", 1))
	p.tiltfile("k8s_kind('ClusterWidget', pod_readiness='ignore')", "k8s_yaml('widget.yaml')", "watch_crds()")
	tilt := p.ci()
	far := p.In("NAMESPACE-far")
	far.Await("ServiceAccount", "default")
	far.Apply(testenv.Pod{Name: "member", Owner: p.Await("ClusterWidget", "w")}.String())
	tilt.AwaitOutput(" w │", "[simulated] pod", "/member")
	p.Report("ClusterWidget", "w", "Ready=True", "all is well")
	tilt.Succeeds()
	assert.Equal(t, 1, strings.Count(tilt.Output(), "Ready: "), "the watcher was green before Tilt had applied")
}

// The Tiltfile of the bug report that this project starts from, reading a local install file.
func TestTheReportedTiltfileComesUpWithOneMoreLine(t *testing.T) {
	reported := sharedText(t, "strimzi/late-crd.Tiltfile")
	p := newProjectAlone(t, "one-row")
	p.tiltfile(regexp.MustCompile(`local\("curl .*`).ReplaceAllString(reported, "[STANDIN + 'operator.yaml', STANDIN + 'stages.yaml']"), "watch_crds()")
	p.write("Tiltfile", "STANDIN = 'CHECKOUT/extensions/kafka/standin/'\n"+p.read("Tiltfile"))
	require.NotContains(t, p.read("Tiltfile"), "curl")

	tilt := p.up()
	tilt.AwaitOutput("cluster │", `no matches for kind "Kafka"`)
	kafka := p.In("kafka")
	first := kafka.Await(kafkaKind, "cluster")
	tilt.AwaitOutput("cluster │", "[simulated] pod kafka/cluster-kafka-0")
	for _, row := range []string{watcher, "cluster", "busybox1"} {
		tilt.await(row, green)
	}
	assert.Len(t, kafka.List("Pod", "strimzi.io/cluster=cluster"), 5)
	assert.Equal(t, first.GetUID(), kafka.Get(kafkaKind, "cluster").GetUID())
	assert.False(t, tilt.Printed("Deleting"))
}

func TestWatchCRDsRefusesToVouchForItsOwnDependents(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD)
	p.tiltfile("k8s_yaml('widget.yaml')", "k8s_resource(new_name='late', objects=['w'], resource_deps=['custom-resources'])", "watch_crds()")
	assert.Contains(t, p.ci().failsWith("custom-resources", 1), "late: it holds custom resources and depends on this row")
}
