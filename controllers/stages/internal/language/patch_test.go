package language

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// oneNode is an Environment that knows only the node "known".
type oneNode struct{}

func (oneNode) Kubelet() (string, string, int) { return "127.0.0.1", "localhost", 1 }

func (oneNode) NodeIPs(node string) []string {
	return map[string][]string{"known": {"127.0.0.2", "::1"}}[node]
}

func (oneNode) ReclaimPolicy(string) (string, error) { return "Delete", nil }

func (oneNode) PodIPs(pod types.UID, node string) []string {
	return map[string][]string{"known": {"ip-of-" + string(pod)}, "": {"default-ip"}}[node]
}

func patchOf(t require.TestingT, entries, template string) *Patch {
	return stageOf(t, "steps: [{patch: {template: "+strconv.Quote(template)+", "+entries+"}}]").Actions[0].Patch
}

func TestTemplates(t *testing.T) {
	const source = "{metadata: {uid: u}, zero: 0, count: 3, map: {a: [1]}}"
	object := objectOf(t, source)
	for template, want := range map[string]string{
		"{{ .missing.parent }}":                          `"<no value>"`,
		"{{ if .zero }}truthy{{ end }}":                  `"truthy"`,
		"{{ add .count 1 }}":                             `4`,
		"[{{ Quote .count }}, {{ Quote .missing }}]":     `["3", "null"]`,
		`{{ Quote "a: \"b\"\n" }}`:                       `"a: \"b\"\n"`,
		"inner: {{ YAML .map 1 }}":                       `{"inner": {"a": [1]}}`,
		"[2030-01-01T00:00:00Z, yes, 1.5, {1: a}]":       `["2030-01-01T00:00:00Z", true, 1.5, {"1": "a"}]`,
		"{{ len NodeConditions }}":                       `5`,
		`{{ set .map "a" 2 | toJson }}`:                  `{"a": 2}`,
		"{{ PodIP }}":                                    `"default-ip"`,
		`{{ NodeIPWith "other" }}`:                       `"127.0.0.1"`,
		`{{ PodIPWith "known" false "" "" "" }}`:         `"ip-of-u"`,
		`{{ PodIPWith "other" false "" "" "" }}`:         `"127.0.0.1"`,
		`{{ PodIPsWith "known" true "" "" "" | toJson}}`: `["127.0.0.2", "::1"]`,
	} {
		body, err := patchOf(t, "root: r", template).Render(oneNode{}, object)
		require.NoError(t, err, template)
		assert.JSONEq(t, `{"r": `+want+`}`, jsonOf(t, body), template)
	}
	assert.Equal(t, objectOf(t, source), object, "a template changed the shared object")

	for template, want := range map[string]string{
		"{{ eq .count 3 }}": "template line 1",
		"a: [":              "not YAML",
		"just text":         "must render a map",
		`{{ range until 4000 }}{{ repeat 1000 "x" }}{{ end }}`: "exceeds 3 MiB",
	} {
		_, err := patchOf(t, "", template).Render(oneNode{}, object)
		assert.ErrorContains(t, err, want)
	}
}

func TestChanges(t *testing.T) {
	pod := objectOf(t, `{apiVersion: v1, kind: Pod, status: {phase: Running, startTime: "2030-01-01T00:00:00Z",
  conditions: [{type: A, status: "True"}, {type: B, status: "False"}],
  containerStatuses: [{name: c, state: {running: {}}}]}}`)
	for _, test := range []struct {
		patchType, template string
		want                bool
		failure             string
	}{
		{template: "phase: Running"},
		{template: "phase: Failed", want: true},
		{template: "{unknown: 1, reason: '', message: null, startTime: '2030-01-01T00:00:00.5Z'}"},
		{template: "conditions: [{type: A, status: 'True'}]"},
		{template: "conditions: [{type: A, status: 'True'}]", patchType: "merge", want: true},
		{template: "conditions: [{type: A, reason: Other}]", want: true},
		{template: "containerStatuses: [{name: c, state: {running: {}}}]"},
		{template: "containerStatuses: [{name: c, state: {waiting: {}}}]", want: true},
		{template: "message: 5", failure: "does not fit a Pod"},
		{template: "[{op: replace, path: /phase, value: Running}]", patchType: "json"},
		{template: "[{op: copy, from: /status/phase, path: /reason}]", patchType: "json", want: true},
		{template: "[{op: remove, path: /missing}]", patchType: "json", failure: "does not apply"},
	} {
		patch := patchOf(t, "root: status, type: '"+test.patchType+"'", test.template)
		body, err := patch.Render(oneNode{}, pod)
		require.NoError(t, err)
		got, err := patch.Changes(pod, body)
		assert.Equal(t, test.want, got, test.template)
		if test.failure == "" {
			assert.NoError(t, err, test.template)
		} else {
			assert.ErrorContains(t, err, test.failure)
		}
	}
}

func smallMap(depth int, leaves ...any) *rapid.Generator[map[string]any] {
	values := rapid.SampledFrom(leaves)
	if depth > 0 {
		values = rapid.OneOf(values, smallMap(depth-1, leaves...).AsAny())
	}
	return rapid.MapOfN(rapid.SampledFrom([]string{"a", "b"}), values, 0, 2)
}

func TestMergeShortcutAgreesWithApplyingThePatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		object := &objects.Object{Object: smallMap(2, "x", json.Number("1"), []any{"x"}).Draw(t, "object")}
		body := smallMap(2, "x", json.Number("1"), []any{"x"}, nil).Draw(t, "patch")
		want, err := (&Patch{Type: types.MergePatchType}).changesWhenApplied(object, body, false)
		require.NoError(t, err)
		require.Equal(t, want, mergeChanges(object.Object, body))
	})
}

func TestFinalizerEdits(t *testing.T) {
	withFinalizers := func(list string) *objects.Object { return objectOf(t, "{metadata: {finalizers: "+list+"}}") }
	edit := func(spec, before, live string) (string, error) {
		operations := stageOf(t, "next: {finalizers: {"+spec+"}}").Actions[0].Finalizers.Operations(withFinalizers(before))
		if operations == nil {
			return "no request", nil
		}
		after, err := (&Patch{Type: types.JSONPatchType}).Result(withFinalizers(live), operations)
		if err != nil {
			return "", err
		}
		return jsonOf(t, after.GetFinalizers()), nil
	}
	for _, test := range [][3]string{
		{"add: [{value: a}, {value: a}]", "null", `["a"]`},
		{"add: [{value: a}], remove: [{value: z}]", "[a]", "no request"},
		{"empty: true", "null", "no request"},
		{"empty: true, add: [{value: c}]", "[a, b]", `["c"]`},
		{"remove: [{value: a}, {value: c}]", "[a, b, c]", `["b"]`},
	} {
		got, err := edit(test[0], test[1], test[1])
		require.NoError(t, err)
		assert.Equal(t, test[2], got, test[0])
	}
	for _, stale := range [][3]string{{"remove: [{value: a}]", "[a, b]", "[b]"}, {"add: [{value: a}]", "null", "[b]"}} {
		_, err := edit(stale[0], stale[1], stale[2])
		assert.Error(t, err, "somebody else's finalizer was lost")
	}
}
