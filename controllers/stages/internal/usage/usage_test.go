package usage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/controllers/stages/internal/rules"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// fixture is a meter of one node, n, with a clock that the test moves.
type fixture struct {
	*Meter
	t        *testing.T
	clock    time.Time
	failures []string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.Meter = NewMeter(func(_ *objects.Object, cause error) { f.failures = append(f.failures, cause.Error()) })
	f.now = func() time.Time { return f.clock }
	f.SetNode("n", f.pack(objects.Nodes, "{kind: Node, metadata: {name: 'n', uid: 'n'}}"))
	return f
}

func (f *fixture) toJSON(yaml string) (kind string, text []byte) {
	documents, err := manifest.Read("test", []byte("{apiVersion: v1, "+yaml[1:]))
	require.NoError(f.t, err)
	text, err = json.Marshal(documents[0].Object)
	require.NoError(f.t, err)
	return documents[0].GetKind(), text
}

func (f *fixture) pack(resource objects.Resource, yaml string) *objects.Packed {
	_, text := f.toJSON(yaml)
	packed, err := objects.Pack(resource, text)
	require.NoError(f.t, err)
	return packed
}

// setPod has a container and a sidecar that run, and an init container and a container that do not.
func (f *fixture) setPod(name, uid, phase, cpu string) {
	f.SetPod(f.pack(objects.Pods, fmt.Sprintf(`{kind: Pod, metadata: {namespace: ns, name: %s, uid: %s, labels: {app: %[1]s}, annotations: {kwok.x-k8s.io/usage-cpu: %[4]q}},
		spec: {nodeName: 'n', initContainers: [{name: init}, {name: sidecar}], containers: [{name: main}, {name: idle}]},
		status: {phase: %[3]s, containerStatuses: [{name: main, state: {running: {}}}, {name: idle, state: {waiting: {}}}],
			initContainerStatuses: [{name: init, state: {terminated: {}}}, {name: sidecar, state: {running: {}}}]}}`, name, uid, phase, cpu)))
}

func (f *fixture) setRules(documents ...string) {
	var set rules.Set
	for _, document := range documents {
		kind, text := f.toJSON(document)
		rule, err := rules.Compile(kind, func(into any) error { return json.Unmarshal(text, into) }, rules.Access{})
		require.NoError(f.t, err)
		set = append(set, rule)
	}
	f.SetRules(set)
}

func metric(items string) string {
	return "{kind: Metric, metadata: {name: m}, spec: {path: '/metrics/{nodeName}/page', metrics: [" + items + "]}}"
}

func get(handler http.HandlerFunc, path string) string {
	answer := httptest.NewRecorder()
	handler(answer, httptest.NewRequest(http.MethodGet, path, nil))
	return answer.Body.String()
}

func (f *fixture) page() string { return get(f.ServeMetric, "/metrics/n/page") }

func TestWhatAnExpressionGives(t *testing.T) {
	f := newFixture(t)
	f.setPod("web", "a", "Running", "250m")
	f.setPod("done", "b", "Succeeded", "8")
	for expression, want := range map[string]string{
		`pod.Usage("cpu")`: "0.5", `Usage(pod, "cpu", "main")`: "0.25", `pod.Usage("cpu", "idle")`: "0", `pod.Usage("cpu", "absent")`: "0",
		`node.Usage("cpu")`: "0.5", `Usage(node, "memory")`: "2.097152e+06", `pod.Usage("gpu")`: "0",
		`StartedContainersTotal(node)`: "4", `node.startedContainersTotal() / 8.0`: "0.5", `StartedContainersTotal("n") / 3`: "1",
		`pod.metadata.name == "web"`: "1", `duration("1us")`: "1000", `Quantity("2k") * 2`: "4000", `pod.spec.containers[0].resources.limits["cpu"]`: "0",
	} {
		f.setRules(metric(fmt.Sprintf("{name: m, kind: gauge, dimension: pod, value: %q}", expression)))
		assert.Contains(t, f.page(), "\nm "+want+"\n", expression)
	}
}

func TestTotalsDoNotDependOnWhenTheyAreRead(t *testing.T) {
	f := newFixture(t)
	page := metric(`{name: of_pod, kind: counter, dimension: pod, value: 'pod.CumulativeUsage("cpu", "main")'},
		{name: of_node, kind: counter, value: 'node.CumulativeUsage("cpu")'}`)
	f.setRules(page)
	f.setPod("web", "a", "Running", "1")
	pass := func() {
		f.updateStale()
		f.clock = f.clock.Add(10 * time.Second)
	}
	expect := func(pod, node int) {
		t.Helper()
		assert.Regexp(t, fmt.Sprintf("(?s)\nof_pod %d\n.*\nof_node %d\n", pod, node), f.page())
	}
	pass()
	expect(0, 0)
	pass()
	f.setPod("web", "a", "Running", "3")
	pass()
	f.setRules(page, "{kind: ClusterResourceUsage, metadata: {name: u}, spec: {usages: [{containers: [main], usage: {cpu: {value: 5}}}]}}")
	pass()
	expect(10+30+50, 90+10+30+30)

	pass()
	f.DeletePod("a")
	f.setPod("web", "b", "Running", "1")
	pass()
	expect(50, 160+80+60)

	f.DeletePod("b")
	f.SetNode("n", nil)
	assert.Empty(t, f.nodes)
	assert.Empty(t, f.pods)
}

func TestAPage(t *testing.T) {
	f := newFixture(t)
	f.setPod("web", "a", "Running", "lots")
	f.setRules(metric(`{name: broken, kind: gauge, value: 'node.metadata.name'},
		{name: sizes, kind: histogram, help: Sizes, buckets: [{le: 5, value: '2.9'}, {le: 1, value: '1'}, {le: 0.5, value: '4', hidden: true}]},
		{name: cpu, kind: gauge, dimension: container, labels: [{name: c, value: container.name}], value: 'pod.Usage("cpu", container.name)'}`))
	assert.Equal(t, `# HELP sizes Sizes
# TYPE sizes histogram
sizes_bucket{le="1"} 5
sizes_bucket{le="5"} 7
sizes_bucket{le="+Inf"} 7
sizes_sum 13
sizes_count 7
# HELP cpu `+`
# TYPE cpu gauge
cpu{c="idle"} 0
cpu{c="main"} 0
cpu{c="sidecar"} 0
`, f.page())
	require.Len(t, f.failures, 1)
	assert.Contains(t, f.failures[0], `the annotation kwok.x-k8s.io/usage-cpu: "lots" is not a quantity`)
	assert.JSONEq(t, `[{"targets": ["example.com"], "labels": {"metrics_name": "m", "__scheme__": "https", "__metrics_path__": "/metrics/n/page"}}]`, get(f.ServeDiscovery, "/"))
	assert.Contains(t, get(f.ServeMetric, "/metrics/other/page"), "no simulated node")
	assert.Contains(t, get(f.ServeMetric, "/metrics"), "go_goroutines")
	f.setRules()
	assert.Contains(t, f.page(), "no Metric has this path")
}

func TestTheAPI(t *testing.T) {
	f := newFixture(t)
	f.setPod("web", "a", "Running", "250m")
	f.setPod("api", "b", "Running", "0")
	f.setPod("late", "c", "Pending", "0")
	for path, want := range map[string]string{
		"/pods":                                  `"name":"api".*"cpu":"0".*"name":"web".*}]}]}`,
		"/namespaces/ns/pods/web":                `"PodMetrics".*"window":"1s","containers":\[{"name":"sidecar","usage":{"cpu":"250m","memory":"1Mi"}}`,
		"/namespaces/ns/pods/late":               `"NotFound"`,
		"/namespaces/other/pods":                 `"items":\[\]`,
		"/pods?labelSelector=app%3Dweb":          `"items":\[{"metadata":{"name":"web"`,
		"/pods?fieldSelector=metadata.name!=api": `"items":\[{"metadata":{"name":"web"`,
		"/pods?fieldSelector=spec.nodeName=n":    `"BadRequest"`,
		"/nodes/n":                               `"usage":{"cpu":"500m"`,
	} {
		assert.Regexp(t, want, get(f.API().ServeHTTP, "/apis/metrics.k8s.io/v1beta1"+path), path)
	}
}
