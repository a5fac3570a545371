package language

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/kube/jq"
)

// stageOf compiles a Pod Stage from the entries of its spec.
func stageOf(t require.TestingT, entries string) *Stage {
	stage := v1alpha1.Stage{Spec: v1alpha1.StageSpec{ResourceRef: v1alpha1.ResourceRef{Kind: "Pod"}}}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+entries+"}"), &stage.Spec))
	compiled, err := Compile(&stage, Options{})
	require.NoError(t, err)
	return compiled
}

func objectOf(t require.TestingT, text string) *objects.Object {
	data, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	object, err := objects.Decode(data)
	require.NoError(t, err)
	return object
}

func jsonOf(t require.TestingT, value any) string {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

func TestSelectors(t *testing.T) {
	object := objectOf(t, `{metadata: {labels: {a: ""}, annotations: {b: c}}, blank: "", flag: false, count: 3, list: [p, q], none: []}`)
	expression := func(text string) string { return "{matchExpressions: [{" + text + "}]}" }
	for selector, want := range map[string]bool{
		"null": false,
		"{}":   true,
		"{matchLabels: {a: ''}, matchAnnotations: {b: c}}":                        true,
		"{matchLabels: {missing: ''}}":                                            false,
		expression("key: .blank, operator: Exists"):                               true,
		expression("key: .none, operator: Exists"):                                true,
		expression("key: .flag, operator: In, values: ['false']"):                 true,
		expression("key: .count, operator: In, values: ['3']"):                    true,
		expression("key: .count / 2, operator: In, values: ['1.5']"):              true,
		expression("key: .list | length, operator: In, values: ['2']"):            true,
		expression("key: .list, operator: In, values: [p]"):                       false,
		expression("key: '.list.[]', operator: In, values: [q]"):                  true,
		expression("key: '.list[]', operator: NotIn, values: [q]"):                false,
		expression("key: .missing, operator: In, values: ['null']"):               false,
		expression("key: '.missing.[]', operator: NotIn, values: [a]"):            true,
		expression("key: '.count, error', operator: DoesNotExist"):                true,
		expression("key: .a, operator: Exists, jq: {key: ., operator: Exists}"):   true,
		expression("key: .count, operator: Exists, cel: {expression: 'ignored'}"): true,
	} {
		got, err := stageOf(t, "selector: "+selector).Matches(object)
		require.NoError(t, err)
		assert.Equal(t, want, got, selector)
	}
}

func TestEndlessExpressionCostsOnlyItsOwnStage(t *testing.T) {
	endless := stageOf(t, "selector: {matchExpressions: [{key: 'def f: try f catch f; f', operator: DoesNotExist}]}")
	sound := stageOf(t, "selector: {}")
	var failure error
	assert.Same(t, sound, Choose([]*Stage{endless, sound}, objectOf(t, "{}"), nil, func(_ *Stage, err error) { failure = err }))
	assert.ErrorIs(t, failure, jq.ErrCutOff)
}

func TestWeightSources(t *testing.T) {
	object := objectOf(t, "{count: 2.9, whole: 3, list: [a]}")
	for expression, want := range map[string]float64{
		".missing": 7, "error": 7, ".list": 7, ".list | length": 7,
		`""`: unusable, `"1s"`: unusable, `"0x10"`: 16, ".count": 2, ".whole * 2": 6,
	} {
		got, err := stageOf(t, "weight: 7, weightFrom: {expressionFrom: '"+expression+"'}").weight.of(object)
		require.NoError(t, err)
		assert.InDelta(t, want, got, 0, expression)
	}
}

func TestDraw(t *testing.T) {
	for name, test := range map[string]struct {
		weights []string
		shares  []float64
	}{
		"a lone match always wins":     {[]string{"-1"}, []float64{1}},
		"proportional, and zero loses": {[]string{"1", "0", "3", "-5"}, []float64{.25, 0, .75, 0}},
		"even among the usable":        {[]string{"0", "-1", "0"}, []float64{.5, 0, .5}},
		"even when none is usable":     {[]string{"-1", "-2"}, []float64{.5, .5}},
	} {
		var stages []*Stage
		for _, weight := range test.weights {
			stages = append(stages, stageOf(t, "selector: {}, weight: "+weight))
		}
		random, object, wins := rand.New(rand.NewPCG(1, 2)), objectOf(t, "{}"), map[*Stage]float64{}
		for range 4000 {
			wins[Choose(stages, object, random, nil)] += 1.0 / 4000
		}
		for i, stage := range stages {
			assert.InDelta(t, test.shares[i], wins[stage], test.shares[i]/10, name)
		}
	}
}

func TestDelays(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	from := func(field, expression string) string {
		return "durationMilliseconds: 1000, " + field + ": {jq: {expression: '" + expression + "'}}"
	}
	random, object := rand.New(rand.NewPCG(1, 2)), objectOf(t, "{count: 5}")
	for delay, want := range map[string][2]float64{
		"":                           {0, 0},
		"durationMilliseconds: -5":   {0, 0},
		"durationMilliseconds: 1000": {1, 1},
		"durationMilliseconds: 1000, jitterDurationMilliseconds: 0":       {0, 0},
		"durationMilliseconds: 4000, jitterDurationMilliseconds: 2000":    {2, 2},
		"durationMilliseconds: 1000, jitterDurationMilliseconds: 5000":    {1, 5},
		from("durationFrom", `"1m"`):                                      {60, 60},
		from("durationFrom", `"5"`):                                       {1, 1},
		from("durationFrom", ".count"):                                    {1, 1},
		from("durationFrom", `""`) + ", jitterDurationMilliseconds: 9000": {0, 0},
		from("jitterDurationFrom", `""`):                                  {1, 1},
		from("jitterDurationFrom", ".missing"):                            {1, 1},
		from("jitterDurationFrom", `"2030-01-01T00:00:03Z"`):              {1, 3},
		from("jitterDurationFrom", `"2020-01-01T00:00:00Z"`):              {0, 0},
	} {
		stage, least, most := stageOf(t, "delay: {"+delay+"}"), 1e9, 0.0
		for range 500 {
			got, err := stage.Delay(object, now, random)
			require.NoError(t, err)
			least = min(least, got.Seconds())
			most = max(most, got.Seconds())
		}
		assert.InDelta(t, want[0], least, 0.1, delay)
		assert.InDelta(t, want[1], most, 0.1, delay)
	}
}

func TestOrderOfActions(t *testing.T) {
	const event = "event: {type: Normal}"
	for spec, want := range map[string][]string{
		"next: {delete: true, statusTemplate: a, finalizers: {}, " + event + "}": {"spec.next.event", "spec.next.finalizers", "spec.next.statusTemplate", "spec.next.delete"},
		"next: {statusTemplate: a, patches: [{}], event: {type: Odd}}":           {"spec.next.patches[0]"},
		"next: {delete: true}, steps: [{apply: {}, patch: {}}]":                  {"spec.steps[0].patch", "spec.steps[0].apply"},
		"steps: [{patch: {}, delete: true}, {finalizers: {}, " + event + "}]":    {"spec.steps[0].delete", "spec.steps[1].event"},
	} {
		var got []string
		for _, action := range stageOf(t, spec).Actions {
			got = append(got, action.Field)
		}
		assert.Equal(t, want, got, spec)
	}
}
