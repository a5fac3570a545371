package row_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	. "github.com/crdlink/crdlink/internal/link/readiness" //nolint:revive // the verdicts read best bare
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestObjectsAreAppliedInAnOrderThatWorks(t *testing.T) {
	w := newWorld(t)
	own := w.NewWebhook()
	own.Allow()
	foreign := strings.NewReplacer("{name: example.test}", "{name: other.example.test}", "apiGroups: [example.test]", "apiGroups: [other.example.test]").Replace(own.Configuration)
	var mu sync.Mutex
	var order []string
	config := spy(w, func(r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if name := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]; r.Method == http.MethodPatch && !strings.HasPrefix(name, "crdlink-") && !slices.Contains(order, name) {
			order = append(order, name)
		}
	})
	r := startWith(w, config, row.Spec{Objects: w.Objects(foreign, testenv.Pod{Name: "pod"}.String(), testenv.ConfigMap("settings"), testenv.WidgetCRD, own.Configuration)}, nil)
	r.await(Ready)
	assert.Equal(t, strings.Fields(w.Expand("example.test widgets.example.test settings pod other.example.test")), order)
}

func TestAnOperatorAndItsObjectsCanShareARow(t *testing.T) {
	w := newWorld(t)
	r := start(w, testenv.Widget("w", 1), testenv.Pod{Name: "operator"}.String())
	r.await(Waiting, "/operator: ready", "waiting for its CRD")
	w.Apply(testenv.WidgetCRD)
	w.MakeReady("w")
	r.await(Ready)
}

func TestListedKindsAndKindsThatCannotComeHoldBackEverything(t *testing.T) {
	w := newWorld(t)
	r := startWith(w, w.Cluster.Config, row.Spec{Objects: w.Objects(testenv.ConfigMap("a")), Kinds: []string{w.Expand("widgets.example.test")}}, nil)
	r.await(Waiting, "waiting for its CRD")
	require.Nil(t, w.Get("ConfigMap", "a"))
	w.Apply(testenv.WidgetCRD)
	r.await(Ready)

	for yaml, want := range map[string]string{
		"{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: x}}": "only policy/v1 is served",
		"{apiVersion: apps/v1, kind: Deploymnt, metadata: {name: x}}":                  "check the spelling",
		"{apiVersion: app/v1, kind: Deployment, metadata: {name: x}}":                  "write apiVersion: apps/v1 and kind: Deployment",
		"{apiVersion: v1, kind: Deployment, metadata: {name: x}}":                      "write apiVersion: apps/v1 and kind: Deployment",
	} {
		start(w, testenv.ConfigMap("b"), yaml).await(Failed, want)
	}
	assert.Nil(t, w.Get("ConfigMap", "b"))
	start(w, testenv.Custom("Wigdet", "w", 1)).await(Waiting, "its group has Widget")
}

func TestADenialFailsTheRowAndItRecoversByItself(t *testing.T) {
	w := newWorld(t)
	webhook := w.NewWebhook()
	webhook.Deny("size 1 is too small")
	r := start(w, testenv.WidgetCRD, webhook.Configuration, testenv.Widget("w", 1))
	r.await(Failed, "size 1 is too small")
	webhook.Allow()
	w.MakeReady("w")
	r.await(Ready)
}

func TestAJobThatItsTTLRemovedStaysReady(t *testing.T) {
	w := newWorld(t)
	r := start(w, "{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}",
		testenv.WidgetCRD, testenv.Widget("w", 1))
	r.await(Waiting, "/j: ready")
	w.AwaitGone("Job", "j")
	w.MakeReady("w")
	r.await(Ready)
	assert.Nil(t, w.Get("Job", "j"))
}

func TestAnEditWaitsForAnOperatorThatWritesNoGeneration(t *testing.T) {
	w := newWorld(t)
	w.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	w.Patch("Widget", "w", `{"status": {"phase": "Running", "size": 1}}`, "status")
	r := start(w, testenv.Widget("w", 2))
	r.await(Ready, "the status may be old")
	assert.Contains(t, r.text(), "waiting for its operator to write a new status")

	w.Patch("Widget", "w", `{"status": {"size": 2}}`, "status")
	testenv.Until(t, "the doubt is gone", func() bool { return !strings.Contains(r.state().Items()[0].Message, "may be old") })
}

func TestObjectsThatGiveNoSignal(t *testing.T) {
	w := newWorld(t)
	withStatus := func(kind, schema string) string {
		return strings.Replace(testenv.CRD(kind), "status: {type: object, x-kubernetes-preserve-unknown-fields: true}", schema, 1)
	}
	r := start(w, withStatus("Monitor", "status: {type: object, properties: {bindings: {type: string}}}"), testenv.Custom("Monitor", "m", 1))
	r.await(Ready, "no readiness signal")
	assert.Contains(t, r.text(), "/m: waiting: no status yet")

	w.Patch("Monitor", "m", `{"status": {"bindings": "xyzzy"}}`, "status")
	r.await(Unknown, "xyzzy", "ready")
}

func TestPodsAreLinkedAtAnyDepthAndOnlyThose(t *testing.T) {
	w := newWorld(t)
	r := start(w, testenv.WidgetCRD, testenv.Widget("w", 1))
	widget := w.MakeReady("w")
	deployment := func(name, metadata string) string {
		return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, %s}, spec: {selector: {matchLabels: {a: %[1]s}}, "+
			"template: {metadata: {labels: {a: %[1]s}}, spec: {containers: [{name: a, image: a}]}}}}", name, metadata)
	}
	w.Apply(deployment("adopted", ""), testenv.Pod{Name: "stranger", Unschedulable: true}.String())
	testenv.Until(t, "the unowned pod exists", func() bool { return len(w.List("Pod", "a=adopted")) == 1 })
	w.Apply(deployment("owned", "ownerReferences: ["+testenv.OwnerReference(widget)+"]"))
	require.Len(t, r.await(Ready, "/owned-").Pods, 1)

	w.Patch("Deployment", "adopted", `{"metadata": {"ownerReferences": [`+testenv.OwnerReference(widget)+`]}}`)
	assert.Len(t, r.await(Ready, "/owned-", "/adopted-").Pods, 2)
}

func TestAClusterScopedOwnersPodsAreFoundAnywhere(t *testing.T) {
	w, far := newWorld(t), testenv.NewWorld(t, shared.Cluster(t))
	r := start(w, testenv.CRD("ClusterWidget"), testenv.Custom("ClusterWidget", "w", 1))
	far.Apply(testenv.Pod{Name: "member", Held: true, Owner: w.Await("ClusterWidget", "w")}.String())
	w.Report("ClusterWidget", "w", "Ready=True", "")
	r.await(Waiting, "ClusterWidget w: ready", "/member: waiting")
	far.Release("member")
	r.await(Ready)
}

func TestSelectorsMustMatchUnlessNoReplicasAreAsked(t *testing.T) {
	w, other := newWorld(t), testenv.NewWorld(t, shared.Cluster(t))
	other.Apply(testenv.Pod{Name: "elsewhere", Labels: "of: w"}.String())
	spec := row.Spec{Objects: w.Objects(testenv.WidgetCRD, testenv.Widget("w", 1)), Selectors: []labels.Set{{"of": "w"}}}
	r := startWith(w, w.Cluster.Config, spec, nil)
	w.MakeReady("w")
	r.await(Waiting, "/w: ready", "none matches of=w")

	w.Apply(testenv.Pod{Name: "here", Labels: "of: w"}.String())
	assert.Equal(t, []string{"here"}, podNames(r.await(Ready)))
	w.Delete("Pod", "here")
	r.await(Waiting, "none matches")
	w.Patch("Widget", "w", `{"spec": {"replicas": 0}}`)
	w.MakeReady("w")
	r.await(Ready)
}

func TestFinishedPodsDoNotCount(t *testing.T) {
	w := newWorld(t)
	r := start(w, testenv.WidgetCRD, testenv.Widget("w", 1))
	w.Apply(testenv.Pod{Name: "evicted", Held: true, Owner: w.MakeReady("w")}.String())
	r.await(Waiting, "/evicted")
	w.Patch("Pod", "evicted", `{"status": {"phase": "Failed"}}`, "status")
	assert.Equal(t, []string{"evicted"}, podNames(r.await(Ready)))
}

func TestManyObjectsShareAWatchAndARowAtRestAsksNothing(t *testing.T) {
	w := newWorld(t)
	var yaml []string
	for i := range 60 {
		yaml = append(yaml, testenv.ConfigMap(fmt.Sprint("c", i)))
	}
	var requests, watches atomic.Int32
	config := spy(w, func(r *http.Request) {
		if requests.Add(1); r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/configmaps") {
			watches.Add(1)
		}
	})
	r := startWith(w, config, row.Spec{Objects: w.Objects(append(yaml, testenv.WidgetCRD, testenv.Widget("w", 1))...)}, nil)
	w.MakeReady("w")
	r.await(Ready)
	assert.EqualValues(t, 1, watches.Load())

	before := requests.Load()
	w.Apply(testenv.CRD("Unrelated"), testenv.ConfigMap("unrelated"), testenv.Pod{Name: "unrelated"}.String())
	w.Report("Widget", "w", "Ready=True", "still well")
	r.await(Ready, "still well")
	assert.Equal(t, before, requests.Load())
}

func TestPruningSparesWhatIsNotTheRowsToDelete(t *testing.T) {
	w := newWorld(t)
	clusterRole := "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: example.test%s}}"
	first := start(w, testenv.ConfigMap("stays"), testenv.ConfigMap("goes"), testenv.ConfigMap("recreated"), testenv.ConfigMap("taken"), testenv.ConfigMap("edited"),
		fmt.Sprintf(clusterRole, ", namespace: NAMESPACE-meaningless"), testenv.WidgetCRD, "{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-extra}}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, namespace: NAMESPACE, annotations: {tilt.dev/down-policy: keep}}}")
	first.await(Ready)
	first.stop()
	role := w.Get("ClusterRole", "example.test")
	w.Delete("ConfigMap", "recreated")
	w.Apply(testenv.ConfigMap("recreated"))
	w.Patch("ConfigMap", "edited", `{"data": {"by": "a controller"}}`)
	kubectl := exec.Command(testenv.Tool(t, "kubectl"), "--kubeconfig", w.Kubeconfig, "--cache-dir", t.TempDir(), "apply", "-f", "-")
	kubectl.Stdin = strings.NewReader(testenv.ConfigMap("taken"))
	testenv.Start(t, kubectl).Succeeds()

	start(w, testenv.ConfigMap("stays"), fmt.Sprintf(clusterRole, "")).await(Ready)
	for name, want := range map[string]bool{"stays": true, "goes": false, "edited": false, "recreated": true, "taken": true, "kept": true} {
		assert.Equal(t, want, w.Get("ConfigMap", name) != nil, name)
	}
	assert.Equal(t, role.GetUID(), w.Get("ClusterRole", "example.test").GetUID())
	assert.False(t, testenv.Terminating(w.Get("CRD", testenv.WidgetCRDName)))
	assert.False(t, testenv.Terminating(w.Get("Namespace", "NAMESPACE-extra")))
}

func TestPruningSparesWhatIsNowAttachedOrInANamespaceLeftBehind(t *testing.T) {
	w := newWorld(t)
	in := func(namespace, name string) string {
		w.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-" + namespace + "}}")
		return testenv.ConfigMap(name) + "  namespace: NAMESPACE-" + namespace
	}
	run := func(spec row.Spec) {
		r := startWith(w, w.Cluster.Config, spec, nil)
		r.await(Ready)
		r.stop()
	}
	shared := []string{in("shared", "a"), in("shared", "b")}
	run(row.Spec{Objects: w.Objects(append(shared, in("alice", "data"), testenv.ConfigMap("attached"))...)})
	run(row.Spec{Objects: w.Objects(append(shared, in("bob", "data"))...), Attach: []string{"cm/attached"}})
	assert.NotNil(t, w.In("NAMESPACE-alice").Get("ConfigMap", "data"))
	assert.NotNil(t, w.Get("ConfigMap", "attached"))

	run(row.Spec{Objects: w.Objects(append(shared, testenv.ConfigMap("data"))...), Namespace: w.Namespace + "-carol"})
	run(row.Spec{Objects: w.Objects(append(shared, testenv.ConfigMap("data"))...), Namespace: w.Namespace + "-dave"})
	assert.NotNil(t, w.In("NAMESPACE-carol").Get("ConfigMap", "data"))
}

func TestPruningLetsAFinalizerRunBeforeItsOperatorGoes(t *testing.T) {
	w := newWorld(t)
	first := start(w, testenv.WidgetCRD, testenv.Widget("w", 1), testenv.Pod{Name: "operator"}.String())
	w.MakeReady("w")
	first.await(Ready)
	first.stop()
	w.Hold("Widget", "w")

	second := start(w, testenv.ConfigMap("new"))
	testenv.Until(t, "the row waits for the finalizer", func() bool { return strings.Contains(second.text(), "held by finalizer") })
	w.Finalize("Widget", "w", func() {
		assert.False(t, testenv.Terminating(w.Get("Pod", "operator")))
		assert.False(t, second.wasEver(Ready))
	})
	second.await(Ready)
	w.AwaitGone("Pod", "operator")
}
