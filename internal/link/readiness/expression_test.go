package readiness

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExpressions(t *testing.T) {
	t.Setenv("CRDLINK_TEST_VALUE", "x")
	const (
		unready = "status: {size: 3, flag: 'False', conditions: [Ready=False/Cold/warming up, Other=True]}"
		healthy = "status: {note: odd, conditions: [Ready=True]}"
	)
	for _, c := range []struct {
		name, ready, failed, object string
		want                        Verdict
		says                        string
	}{
		{"ready replaces the judgement", ".status.size == 3", "", unready, Ready, "gave true"},
		{"ready overrules Stalled", "false", "", "status: {conditions: [Stalled=True]}", Waiting, "Stalled=True"},
		{"false keeps the operator's reason", ".status.size > 3", "", unready, Waiting, "gave false; Ready=False: Cold: warming up"},
		{"no output", "empty", "", healthy, Waiting, "gave nothing"},
		{"null", ".status.missing", "", healthy, Waiting, "gave null"},
		{"a string", ".status.flag", "", unready, Unknown, `gave "False", but must give true or false`},
		{"a number", ".status.size", "", unready, Unknown, "gave 3"},
		{"every output must be true", `.status.conditions[].status == "True"`, "", unready, Waiting, "gave false"},
		{"a list that is not there yet", `.status.conditions[].status == "True"`, "", "{}", Waiting, "no controller has written"},
		{"an error after true", `true, error("no")`, "", healthy, Unknown, "an error"},
		{"endless recursion", "def f: 1 + f; f", "", healthy, Unknown, "does not end"},
		{"endless output", "repeat(true)", "", healthy, Unknown, "does not end"},
		{"an endless loop that catches errors", "try until(false; .) catch true", "", healthy, Unknown, "does not end"},
		{"no environment", "(env.CRDLINK_TEST_VALUE // $ENV.CRDLINK_TEST_VALUE) != null", "", healthy, Waiting, "gave false"},
		{"stale", "true", "true", "{metadata: {generation: 2}, status: {observedGeneration: 1}}", Waiting, "generation 1"},
		{"failed beats ready", "true", ".status.size == 3", unready, Failed, "`failed` (.status.size == 3) gave true; Ready=False: Cold"},
		{"any output can fail", "", `.status.conditions[].type == "Other"`, unready, Failed, ""},
		{"failed alone leaves the rest", "", "false", unready, Waiting, "warming up"},
		{"failed over a missing list", "", `.status.errors[].fatal`, healthy, Ready, "Ready=True"},
		{"a faulty failed is not green", "", ".status.note", healthy, Unknown, `gave "odd"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			judge, err := judgeWith(c.ready, c.failed)
			require.NoError(t, err)
			result := judge.Object(object(t, "Widget.example.com", c.object), nil)
			assert.Equal(t, c.want, result.Verdict, result.Message)
			assert.Contains(t, result.Message, c.says)
		})
	}
}

func TestExpressionsLeaveBuiltInKindsAlone(t *testing.T) {
	judge, err := judgeWith("false", "true")
	require.NoError(t, err)
	assert.Equal(t, Ready, judge.Object(object(t, "ConfigMap", "{}"), nil).Verdict)
}

func TestBadExpressionsNameTheArgumentAndPlace(t *testing.T) {
	for _, c := range []struct{ ready, failed, argument, place string }{
		{".status.phase === 1", "", "`ready`", "at column 17"},
		{"", ".a\n| .b )", "`failed`", "at line 2, column 6"},
		{"", ".a | nosuch(1)", "`failed`", "at column 6"},
		{".phase == Running", "", "`ready`", "at column 11"},
		{`import "x" as x; .`, "", "`ready`", "module"},
	} {
		_, err := judgeWith(c.ready, c.failed)
		assert.ErrorContains(t, err, c.argument)
		assert.ErrorContains(t, err, c.place)
	}
}

func judgeWith(ready, failed string) (*Judge, error) {
	return NewJudge(Settings{Ready: ready, Failed: failed, ReadyName: "`ready`", FailedName: "`failed`"})
}
