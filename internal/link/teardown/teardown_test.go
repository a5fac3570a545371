package teardown_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/adoption"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/link/teardown"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
	"github.com/crdlink/crdlink/internal/testenv"
)

var shared testenv.PackageSandbox

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

// project has one row.
type project struct {
	*testenv.World
	name   string
	config *rest.Config

	mu  sync.Mutex
	log []string
}

func newProject(t *testing.T) *project {
	t.Parallel()
	return projectIn(testenv.NewWorld(t, shared.Cluster(t)), "first")
}

func projectIn(w *testenv.World, name string) *project {
	return &project{World: w, name: w.Namespace + "-" + name, config: rest.CopyConfig(w.Cluster.Config)}
}

func (p *project) client() *cluster.Client {
	client, err := cluster.New(p.config, p.Namespace)
	require.NoError(p.T, err)
	return client
}

func (p *project) record(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = append(p.log, line)
}

func (p *project) text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.log, "\n")
}

// up returns once the YAML is applied, and what left it is pruned.
func (p *project) up(yaml ...string) {
	r, err := row.New(p.client(), row.Spec{Objects: p.Objects(yaml...)}, row.Options{Project: p.name, Name: "row", Log: p.record})
	require.NoError(p.T, err)
	ctx, stop := context.WithTimeout(context.Background(), testenv.Timeout)
	defer stop()
	var last row.State
	r.Run(ctx, func(state row.State) {
		last = state
		if state.Applied {
			stop()
		}
	})
	assert.True(p.T, last.Applied, "%v", last.Awaited())
}

func (p *project) down(yaml ...string) {
	spec, client := row.Spec{Objects: p.Objects(yaml...)}, p.client()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	options := teardown.Options{Client: client, Catalog: kinds.NewCatalog(ctx, client, func() {}), CRDs: true, Timeout: testenv.Timeout, Log: p.record}
	assert.NoError(p.T, teardown.Delete(ctx, options, teardown.Request{
		Leavers: []plan.Leaver{{Inventory: inventory.Declare(inventory.Owner{Project: p.name, Row: "row", Namespace: p.Namespace}, spec.Refs())}},
		Keep:    map[string][]plan.KeepRequest{p.Namespace: plan.KeepRequests(spec.Objects)},
	}))
}

// bothWays runs a test of an object that is pruned, and of one that is torn down.
func bothWays(t *testing.T, test func(p *project, leave func(yaml ...string))) {
	t.Parallel()
	t.Run("pruning", func(t *testing.T) {
		p := newProject(t)
		test(p, func(...string) { p.up(testenv.ConfigMap("stays")) })
	})
	t.Run("teardown", func(t *testing.T) {
		p := newProject(t)
		test(p, p.down)
	})
}

func settings(data string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {" + data + "}}"
}

func TestHelmsKeepPolicyIsHonoured(t *testing.T) {
	bothWays(t, func(p *project, leave func(...string)) {
		claim := `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {helm.sh/resource-policy: keep}}, ` +
			`spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
		p.up(claim, settings(""))
		leave(claim, settings(""))
		assert.False(p.T, testenv.Terminating(p.Get("PersistentVolumeClaim", "data")))
		assert.Nil(p.T, p.Get("ConfigMap", "settings"))
		assert.Contains(p.T, p.text(), "helm.sh/resource-policy: keep")
	})
}

func TestAnObjectWithTheContentOfOthersIsReleased(t *testing.T) {
	bothWays(t, func(p *project, leave func(...string)) {
		p.Apply(settings("theirs: a"))
		p.up(settings("ours: b"))
		p.up(settings("ours: c"))
		leave(settings("ours: c"))
		released := p.Get("ConfigMap", "settings")
		require.NotNil(p.T, released)
		assert.Equal(p.T, map[string]any{"theirs": "a", "ours": "c"}, released.Object["data"])
		assert.Empty(p.T, released.GetAnnotations())
		assert.Contains(p.T, p.text(), p.Expand("keeping ConfigMap NAMESPACE/settings: it existed before the row, and holds what the row never declared (.data.theirs)"))
	})
}

func TestWhatCountsAsTheContentOfOthers(t *testing.T) {
	t.Parallel()
	const web = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: settings}, spec: {selector: {matchLabels: {a: b}}, ` +
		`template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}`
	secret := func(data string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: settings}, " + data + "}"
	}
	for name, c := range map[string]struct {
		before, declared string
		// patch is what somebody does while the row has the object.
		patch    string
		released bool
	}{
		"the same keys":                        {before: settings("a: b"), declared: settings("a: c")},
		"an empty key":                         {before: settings("a: b, c: ''"), declared: settings("a: b"), released: true},
		"a key added since":                    {before: settings("a: b"), declared: settings("a: b"), patch: `{"data": {"c": "d"}}`, released: true},
		"a key added to the row's own":         {declared: settings("a: b"), patch: `{"data": {"c": "d"}}`},
		"a tool's annotation":                  {before: settings("a: b"), declared: settings("a: b"), patch: `{"metadata": {"annotations": {"meta.helm.sh/release-namespace": "a"}}}`},
		"a team's label":                       {before: strings.Replace(settings("a: b"), "name:", "labels: {team: a}, name:", 1), declared: settings("a: b"), released: true},
		"a Secret's key in another form":       {before: secret("data: {a: Yg==}"), declared: secret("stringData: {a: b}")},
		"another key of a Secret":              {before: secret("stringData: {hunter2: b}"), declared: secret("stringData: {a: b}"), released: true},
		"defaults and status":                  {before: web, declared: web, patch: `{"spec": {"revisionHistoryLimit": 10}}`},
		"a value that is no default":           {before: web, declared: web, patch: `{"spec": {"revisionHistoryLimit": 3}}`, released: true},
		"nothing but its creator's annotation": {before: strings.Replace(settings(""), "name:", "annotations: {cloud.test/role: a}, name:", 1), declared: settings("a: b"), released: true},
		"a sidecar":                            {before: strings.Replace(web, "image: a}", "image: a}, {name: b, image: b}", 1), declared: web, released: true},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			kind := p.Objects(c.declared)[0].GetKind()
			p.Apply(c.before)
			p.up(c.declared)
			if c.patch != "" {
				p.Patch(kind, "settings", c.patch)
			}
			p.down(c.declared)
			assert.Equal(t, c.released, p.Get(kind, "settings") != nil, p.text())
			assert.NotContains(t, p.text(), "hunter2")
		})
	}
}

func TestAClaimThatAControllerMadeIsReleased(t *testing.T) {
	bothWays(t, func(p *project, leave func(...string)) {
		p.Apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {a: b}}, ` +
			`template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}, ` +
			`volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`)
		p.Await("PersistentVolumeClaim", "data-db-0")
		labelled := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-0, labels: {backup: daily}}}"
		p.up(labelled)
		leave(labelled)
		assert.False(p.T, testenv.Terminating(p.Get("PersistentVolumeClaim", "data-db-0")))
	})
}

func TestAnObjectThatTheFirstReleaseAdoptedIsReleased(t *testing.T) {
	p := newProject(t)
	owner := inventory.Owner{Project: p.name, Row: "row", Namespace: p.Namespace}
	p.Apply(settings("theirs: a"))
	for _, name := range []string{"settings", "created"} {
		body := fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q, "annotations": {"crdlink.dev/owner": %q}}, "data": {"ours": "b"}}`, name, owner.ID())
		require.NoError(t, p.client().Apply(t.Context(), cluster.ConfigMaps, p.Namespace, name, []byte(body), nil))
	}
	yaml := []string{settings("ours: b"), strings.Replace(settings("ours: b"), "settings", "created", 1)}
	p.up(yaml...)
	assert.Equal(t, adoption.Created, p.Get("ConfigMap", "created").GetAnnotations()[adoption.OriginAnnotation])
	p.down(yaml...)
	assert.NotNil(t, p.Get("ConfigMap", "settings"))
	assert.Nil(t, p.Get("ConfigMap", "created"))
}

func TestAggregatedRolesStayDeleted(t *testing.T) {
	p := newProject(t)
	role := func(name, partOf, rest string) string {
		return fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAMESPACE-%s, labels: {example.test/of: '%s'}}, %s}", name, partOf, rest)
	}
	aggregated := func(name, partOf string) string {
		return role(name, partOf, "aggregationRule: {clusterRoleSelectors: [{matchLabels: {example.test/of: "+name+"}}]}")
	}
	var yaml []string
	for i := range 20 {
		yaml = append(yaml, role(fmt.Sprint("part", i), "view", fmt.Sprintf("rules: [{apiGroups: [''], resources: [r%d], verbs: [get]}]", i)))
	}
	yaml = append(yaml, aggregated("view", "edit"), aggregated("edit", "admin"), aggregated("admin", ""))
	hasRules := func(count int) func(*unstructured.Unstructured) bool {
		return func(role *unstructured.Unstructured) bool {
			rules, _ := role.Object["rules"].([]any)
			return len(rules) == count
		}
	}
	for round := range 5 {
		p.up(yaml...)
		p.Await("ClusterRole", "NAMESPACE-admin", hasRules(20))
		p.down(yaml...)
		// Once the controller has served a later role, it is done with the earlier events.
		later := fmt.Sprint("later", round)
		p.Apply(strings.ReplaceAll(aggregated(later, ""), "example.test", "later.test"), strings.ReplaceAll(role(later+"-part", later, "rules: [{apiGroups: [''], resources: [r], verbs: [get]}]"), "example.test", "later.test"))
		p.Await("ClusterRole", "NAMESPACE-"+later, hasRules(1))
		for _, name := range []string{"view", "edit", "admin"} {
			require.Nil(t, p.Get("ClusterRole", "NAMESPACE-"+name))
		}
	}
}

// inStep makes two projects wait for each other before each gives up its inventory, so that each has seen the other's claim.
func inStep(projects ...*project) {
	var arrived sync.WaitGroup
	arrived.Add(len(projects))
	for _, p := range projects {
		arrive := sync.OnceFunc(arrived.Done)
		p.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return testenv.RoundTripper(func(request *http.Request) (*http.Response, error) {
				if request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/configmaps/crdlink-") {
					arrive()
					arrived.Wait()
				}
				return next.RoundTrip(request)
			})
		})
	}
}

func TestASharedObjectGoesWhenAllLeaveAtOnce(t *testing.T) {
	t.Parallel()
	yaml := []string{testenv.WidgetCRD, settings("a: b"), testenv.ConfigMap("stays")}
	for name, leave := range map[string]func(*project){
		"pruning":  func(p *project) { p.up(yaml[0], yaml[2]) },
		"teardown": func(p *project) { p.down(yaml...) },
	} {
		t.Run(name, func(t *testing.T) {
			first := newProject(t)
			projects := []*project{first, projectIn(first.World, "second"), projectIn(first.World, "third")}
			for _, p := range projects {
				p.up(yaml...)
			}
			inStep(projects...)
			var leaving sync.WaitGroup
			for _, p := range projects {
				leaving.Go(func() { leave(p) })
			}
			leaving.Wait()
			assert.Nil(t, first.Get("ConfigMap", "settings"))
			assert.Equal(t, name == "pruning", first.Get("CRD", testenv.WidgetCRDName) != nil)
		})
	}
}
