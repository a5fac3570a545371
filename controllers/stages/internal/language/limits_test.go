package language

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRunawayTemplatesAreCutOff(t *testing.T) {
	for template, want := range map[string]string{
		`{{ range 9000000000000 }}{{ end }}`: "turns of its loops",
		`{{ with 1 }}{{ if 0 }}{{ else }}{{ range 9000000000000 }}{{ continue }}{{ end }}{{ end }}{{ end }}`: "turns of its loops",
		`{{ define "a" }}{{ range 2 }}{{ template "a" }}{{ end }}{{ end }}{{ template "a" }}`:                "calls of templates",
		`{{ range until 9000000000000 }}{{ end }}`:                                                           "cut off",
		`{{ untilStep 0 9000000000000 2 }}`:                                                                  "cut off",
		`{{ seq 9000000000000 }}`:                                                                            "cut off",
		`{{ repeat 9000000000000 "x" }}`:                                                                     "cut off",
		`{{ YAML . 9000000000000 }}`:                                                                         "cut off",
		`{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}`:                                       "cut off",
		`{{ $s := "x" }}{{ range 99 }}{{ $s = cat $s $s }}{{ end }}`:                                         "cut off",
		`{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}`:                                   "cut off",
		`{{ $d := dict }}{{ set $d "self" (list $d) }}`:                                                      "cannot hold itself",
	} {
		_, err := patchOf(t, "", template).Render(oneNode{}, objectOf(t, "{}"))
		assert.ErrorContains(t, err, want, template)
	}
}

func TestSlowTemplateGetsLessTimeAfterACutOff(t *testing.T) {
	patch := patchOf(t, "", `{{ if .slow }}{{ range 99999 }}{{ $_ := until 99999 | toJson }}{{ end }}{{ end }}a: b`)
	for _, want := range []string{"cut off after 2s", "cut off after 100ms"} {
		_, err := patch.Render(oneNode{}, objectOf(t, "{slow: true}"))
		assert.ErrorContains(t, err, want)
	}
	_, err := patch.Render(oneNode{}, objectOf(t, "{}"))
	assert.NoError(t, err)
}

func TestSlowJQIsCutOffByTime(t *testing.T) {
	stage := stageOf(t, `selector: {matchExpressions: [{key: '("x" * 100000) as $s | repeat($s | explode | length)', operator: Exists}]}`)
	stage.selector.requirements[0].query.timeout.shorten()
	_, err := stage.Matches(objectOf(t, "{}"))
	assert.ErrorContains(t, err, "cut off after 100ms")
}

func TestGuardedFunctionsStillWork(t *testing.T) {
	body, err := patchOf(t, "", `{{ define "t" }}t{{ . }}{{ end }}a: {{ range until 2 }}{{ template "t" . }}{{ end }} {{ seq 1 2 5 }} `+
		`{{ untilStep 4 0 -2 | join "," }} {{ concat (list 1) (list 2) | len }} {{ concat | len }} {{ cat "c" (repeat 2 "x") | replace "x" "y" }} {{ printf "%02d" 7 }}`,
	).Render(oneNode{}, objectOf(t, "{}"))
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"a": "t0t1 1 3 5 4,2 2 0 c yy 07"}, body)
}

func TestCutOffByCountLeavesOtherObjectsTheirTime(t *testing.T) {
	stage := stageOf(t, "selector: {matchExpressions: [{key: 'last(repeat(1))', operator: Exists}]}")
	_, err := stage.Matches(objectOf(t, "{}"))
	require.ErrorContains(t, err, "steps")
	assert.Equal(t, maxRunTime, stage.selector.requirements[0].query.timeout.limit())

	patch := patchOf(t, "", "{{ range 9000000000000 }}{{ end }}")
	_, err = patch.Render(oneNode{}, objectOf(t, "{}"))
	require.ErrorContains(t, err, "turns")
	assert.Equal(t, maxRunTime, patch.template.timeout.limit())
}
