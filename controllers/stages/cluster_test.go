package stages_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// onConfigMaps starts the spec of a Stage for the test's ConfigMaps whose data.state has a given value.
func onConfigMaps(state string) string {
	return `
  resourceRef: {kind: configmap}
  selector:
    matchExpressions:
      - {key: .metadata.namespace, operator: In, values: [NAMESPACE]}
      - {key: .data.state, operator: In, values: [` + state + `]}`
}

func (w world) configMap(name, data string) {
	w.Helper()
	w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {" + data + "}}")
}

func TestStagesComeChangeAndGo(t *testing.T) {
	w := sharedWorld(t)
	w.stage("keeps-the-kind-watched", onConfigMaps("witness")+"\n  next: {delete: true}")
	w.configMap("idle", "state: new")
	for _, value := range []string{"first", "second"} {
		w.stage("mark", onConfigMaps("new")+"\n  next: {patches: [{root: data, template: 'mark: "+value+"'}]}")
		w.awaitField(configMaps, "idle", value, "data", "mark")
	}

	w.delete(stageResource, w.namespace+"-mark")
	w.stage("seen-after-the-deletion", onConfigMaps("none"))
	w.configMap("later", "state: new")
	w.configMap("witness", "state: witness")
	w.awaitGone(configMaps, "witness")
	w.awaitField(configMaps, "later", nil, "data", "mark")
}

func TestBadStageObjectSaysWhyAndRecovers(t *testing.T) {
	w := sharedWorld(t)
	w.apply("apiVersion: kwok.x-k8s.io/v1alpha1\nkind: Stage\nmetadata: {name: NAMESPACE-bad}\nspec:" + onConfigMaps("x") + "\n  weightFrom: {cel: {expression: '1 +'}}")
	stage := w.awaitCondition(stageResource, w.namespace+"-bad", "Stalled", "True")
	assert.Equal(t, "False", condition(stage.Object, "Ready")["status"])
	assert.Contains(t, condition(stage.Object, "Ready")["message"], "spec.weightFrom.cel.expression: bad CEL expression")

	w.stage("bad", onConfigMaps("x"))
	assert.Nil(t, condition(w.awaitCondition(stageResource, w.namespace+"-bad", "Ready", "True").Object, "Stalled"))
}

func TestPendingStageIsCancelledWhenNothingMatches(t *testing.T) {
	w := sharedWorld(t)
	w.stage("expire", onConfigMaps("doomed")+"\n  delay: {durationFrom: {expressionFrom: .data.after}}\n  next: {delete: true}")
	w.configMap("spared", "state: doomed, after: 3s")
	w.configMap("seen", "state: doomed, after: 0s")
	w.awaitGone(configMaps, "seen")
	w.configMap("spared", "state: spared")
	w.configMap("witness", "state: doomed, after: 3s")
	w.awaitGone(configMaps, "witness")
	w.awaitField(configMaps, "spared", "spared", "data", "state")
}

func TestStageWithSeveralRequestsPlaysOnce(t *testing.T) {
	w := sharedWorld(t)
	w.stage("count", onConfigMaps("new")+`
  steps:
    - finalizers: {add: [{value: example.com/a}, {value: example.com/b}]}
    - patch: {root: data, template: 'runs: "{{ .data.runs }}x"'}
    - apply: {template: '{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .metadata.name }}-child}, data: {saw: "{{ .data.runs }}"}}'}
    - patch: {root: data, template: 'state: counted'}`)
	w.stage("finish", onConfigMaps("counted")+`
  next:
    finalizers: {remove: [{value: example.com/a}]}
    patches: [{type: json, root: data, template: '[{op: replace, path: /state, value: done}]'}]`)
	w.configMap("parent-0-child", "saw: old, kept: 'yes'")
	for i := range 10 {
		w.configMap(fmt.Sprint("parent-", i), "state: new, runs: r")
	}
	for i := range 10 {
		parent := w.awaitField(configMaps, fmt.Sprint("parent-", i), "done", "data", "state")
		assert.Equal(t, "rx", objects.String(parent.Object, "data", "runs"))
		assert.Equal(t, []string{"example.com/b"}, parent.GetFinalizers())
		w.awaitField(configMaps, parent.GetName()+"-child", "r", "data", "saw")
	}
	w.awaitField(configMaps, "parent-0-child", "yes", "data", "kept")
}

func TestFailuresAreReportedOnTheObject(t *testing.T) {
	w := sharedWorld(t)
	w.stage("template", onConfigMaps("template")+"\n  next: {patches: [{template: '{{ fail \"no luck\" }}'}]}")
	w.stage("endless", onConfigMaps("endless")+"\n      - {key: 'last(repeat(1))', operator: Exists}")
	w.stage("subresource", onConfigMaps("subresource")+"\n  next: {statusTemplate: 'phase: Up'}")
	w.stage("user", onConfigMaps("user")+"\n  next: {patches: [{root: data, template: 'a: b', impersonation: {username: guest}}]}")
	w.stage("secret", onConfigMaps("secret")+"\n  steps: [{apply: {template: '{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: 4711}}'}}]")
	for state, want := range map[string]string{
		"template":    "no luck",
		"endless":     "spec.selector.matchExpressions[2].key: the jq expression was cut off",
		"subresource": "if the kind has no status subresource",
		"user":        `User "guest" cannot patch`,
		"secret":      "the details are withheld",
	} {
		w.configMap(state, "state: "+state)
		assert.Contains(t, w.awaitEvent(state, "StageFailed").Message, want)
	}
}

func TestKindThatComesLateAndComesBack(t *testing.T) {
	w := sharedWorld(t)
	widgets := schema.GroupVersionResource{Group: w.namespace + ".example.com", Version: "v1", Resource: "widgets"}
	w.applyStage("widget", `
  resourceRef: {apiGroup: NAMESPACE.example.com/v1, kind: Widget}
  selector: {matchExpressions: [{key: .spec.size, operator: In, values: ["3"]}]}
  next: {statusTemplate: 'size: {{ add .spec.size 1 }}'}`)
	for range 2 {
		w.await(stageResource, w.namespace+"-widget", func(c *assert.CollectT, stage map[string]any) {
			assert.Equal(c, "AwaitingKind", condition(stage, "Ready")["reason"])
			assert.Equal(c, "False", condition(stage, "Ready")["status"])
			assert.Nil(c, condition(stage, "Stalled"))
		})
		w.apply(definition(widgets.Group, "Widget", "widgets", "subresources: {status: {}}"))
		w.apply("{apiVersion: NAMESPACE.example.com/v1, kind: Widget, metadata: {name: w}, spec: {size: 3}}")
		w.awaitField(widgets, "w", 4, "status", "size")
		w.awaitCondition(stageResource, w.namespace+"-widget", "Ready", "True")
		w.delete(crds, "widgets."+widgets.Group)
		w.awaitGone(crds, "widgets."+widgets.Group)
	}
}

func TestStageThatAppliesToItsOwnObjectPlaysOnce(t *testing.T) {
	w := sharedWorld(t)
	const self = "apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .metadata.name }}}"
	w.stage("count", onConfigMaps("new")+`
  steps:
    - patch: {root: data, template: 'runs: "{{ .data.runs }}x"'}
    - apply: {type: merge, template: '{`+self+`, data: {state: counted}}'}`)
	w.stage("finish", onConfigMaps("counted")+"\n  delay: {durationMilliseconds: 500}\n  next: {patches: [{root: data, template: 'state: done'}]}")
	for i := range 30 {
		w.configMap(fmt.Sprint("self-", i), "state: new, runs: r")
	}
	for i := range 30 {
		done := w.awaitField(configMaps, fmt.Sprint("self-", i), "done", "data", "state")
		assert.Equal(t, "rx", objects.String(done.Object, "data", "runs"))
	}
}

func TestStageForAKindThatCannotComeIsNotReady(t *testing.T) {
	w := sharedWorld(t)
	w.apply("{apiVersion: kwok.x-k8s.io/v1alpha1, kind: Stage, metadata: {name: NAMESPACE}, spec: {resourceRef: {kind: Deployment}, selector: {}}}")
	stage := w.awaitCondition(stageResource, w.namespace, "Ready", "False")
	assert.Contains(t, condition(stage.Object, "Stalled")["message"], "spec.resourceRef: the cluster has no deployment in v1")
}

func TestBuiltinKindWhoseGroupAlsoHasACRD(t *testing.T) {
	w := sharedWorld(t)
	w.apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gangs.scheduling.k8s.io, annotations: {api-approved.kubernetes.io: "unapproved, a test"}}
spec:
  group: scheduling.k8s.io
  scope: Namespaced
  names: {kind: Gang, plural: gangs}
  versions: [{name: v1alpha9, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`)
	w.stage("gang", "\n  resourceRef: {apiGroup: scheduling.k8s.io/v1alpha9, kind: Gang}")
	w.stage("class", "\n  resourceRef: {apiGroup: scheduling.k8s.io/v1, kind: PriorityClass}")
}

func TestKindAndSingularNameShareOneDraw(t *testing.T) {
	w := sharedWorld(t)
	gadgets := schema.GroupVersionResource{Group: w.namespace + ".example.com", Version: "v1", Resource: "gadgets"}
	w.apply(strings.Replace(definition(gadgets.Group, "Gadget", "gadgets", ""), "names: {", "names: {singular: gizmo, ", 1))
	const rest = "}\n  selector: {matchExpressions: [{key: .spec.winner, operator: DoesNotExist}]}"
	w.stage("by-kind", "\n  resourceRef: {apiGroup: NAMESPACE.example.com/v1, kind: Gadget"+rest+"\n  next: {patches: [{root: spec, template: 'winner: kind'}]}")
	w.stage("by-singular", "\n  resourceRef: {apiGroup: NAMESPACE.example.com/v1, kind: Gizmo"+rest+`
  weight: 1
  delay: {durationMilliseconds: 300}
  next: {patches: [{root: spec, template: 'winner: singular'}]}`)
	w.apply("{apiVersion: NAMESPACE.example.com/v1, kind: Gadget, metadata: {name: g}}")
	w.awaitField(gadgets, "g", "singular", "spec", "winner")
}
