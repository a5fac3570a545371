package jq

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/itchyny/gojq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func run(t *testing.T, source string, input any, timeout time.Duration) (outputs []any, failure error) {
	expression, err := Compile(source)
	require.NoError(t, err, source)
	for output, err := range expression.Run(input, timeout) {
		if err != nil {
			return outputs, err
		}
		outputs = append(outputs, output)
	}
	return outputs, nil
}

func TestChecksChangeNoResult(t *testing.T) {
	var input any
	require.NoError(t, json.Unmarshal([]byte(`{"n": 6, "s": "a,b,c", "l": [3, 1, 2], "m": {"a": {"b": 1}}, "rows": [[1], [2, 3]], "c": [{"type": "Ready", "status": "True"}]}`), &input))
	for _, source := range []string{
		`.c[] | select(.type == "Ready") | .status`, `any(.c[]; .status == "True") and (.l | length) > 2`,
		`[(1, 2) * (3, 4)], [(8, 4) / (2, 1)], [(1, 2) + (10, 20)]`, `.n * (.n * 2) * 3 / (4 / 2)`, `"ab" * 2, 2 * "ab", .s / ",", .m * {a: {c: 2}}`, `"a" * -1, "a" * nan`,
		`.n *= (2, 3)`, `.l[] /= 2`, `.n += .n`, `.n -= 1 | .n %= 2 | .x //= 3`, `.l[5] = 1`, `.l[1:] = [9]`, `.l[-1] |= . + 1`, `.l[] |= empty`,
		`(.m.a.b, .x.y) = (1, 2)`, `(.. | numbers) |= . * 2`, `(.c[] | select(.type == "Ready")).status = "False"`, `.s.a? = 1`, `.s.a = 1`, `1 = 2`, `(.l | first) = 0`,
		`del(.l[0], .m.a)`, `[paths]`, `path(.l | last)`, `path(.l[1 * 2])`, `path(.m | objects | .a)`, `pick(.m.a, .l[1])`, `setpath(["x", 2]; 1)`, `fromstream(tostream)`,
		`add(.l[]), add(empty)`, `walk(if type == "number" then . + 1 end)`, `.rows | transpose`, `.l | join("-", "+")`, `.m | tojson | fromjson`,
		`.s | explode | implode`, `.s | split(","), split(", *"; null), indices(","), index("b")`, `.s | test("A"; "i"), test(["^[a-z]{1,63},"]), [scan("\\w")], capture("(?<x>b)").x`,
		`.s | gsub("(?<x>\\w)"; "<\(.x)>"), sub(","; "")`, `0 | strftime("%Y")`, `"\(.n) and \("x") \(.l)", @base64 "a\(.s)", (.l | @csv), {"k\(.n)": 1}, ."\("n")"`,
		`[1, 2][0], {a: 1}.a, keys[0], -[1][0], (.n | keys?), [.l[]?][1:]`, `. as {l: [$x], $n} | {$x, $n}`, `reduce .l[] as $i (0; . + $i)`, `[foreach .l[] as $i (1; . * $i)]`,
		`def f: 2; f * f`, `def _helper(_f): _f + 1; _helper(1)`, `def join(f): [f]; join(1, 2)`, `label $out | .l[] | ., break $out`, `try error({a: 1}) catch .a`, `.s * .s`,
		`[limit(5000; def up: ., (. + 1 | up); 0 | up)] | length`, `reduce range(1000) as $i ([]; . + [$i]) | length`, `"ab" * 100000 | length`, `"word " * 20000 | gsub("x"; "y") | length`,
	} {
		query, err := gojq.Parse(source)
		require.NoError(t, err, source)
		var want []any
		var wantErr error
		for outputs := query.Run(input); wantErr == nil; {
			output, more := outputs.Next()
			if !more {
				break
			}
			wantErr, _ = output.(error)
			if wantErr == nil {
				want = append(want, output)
			}
		}
		got, err := run(t, source, input, time.Hour)
		assert.Equal(t, want, got, source)
		assert.Equal(t, wantErr == nil, err == nil, "%s: %v", source, err)
		assert.NotErrorIs(t, err, ErrCutOff, source)
	}
}

// Values that are too large are tested with the real program, under a cap on its memory.
func TestARunThatDoesNotEndIsCutOff(t *testing.T) {
	for _, source := range []string{"last(repeat(1))", "def f: try f catch f; f", "try until(false; .) catch true"} {
		_, err := run(t, source, nil, time.Hour)
		assert.ErrorIs(t, err, ErrCutOff, source)
		assert.NotErrorIs(t, err, ErrTimeout, source)
	}
	_, err := run(t, "last(repeat(1))", nil, 0)
	assert.ErrorIs(t, err, ErrTimeout)
}

func TestGarbageDoesNotCount(t *testing.T) {
	outputs, err := run(t, `[range(300) | "x" * 1000000 | utf8bytelength] | add`, nil, time.Hour)
	require.NoError(t, err)
	assert.Equal(t, []any{300_000_000}, outputs)
}

func TestAnExpressionSeesOnlyItsInput(t *testing.T) {
	t.Setenv("CRDLINK_TEST_VALUE", "x")
	outputs, err := run(t, "env, $ENV", nil, time.Hour)
	require.NoError(t, err)
	assert.Equal(t, []any{map[string]any{}, map[string]any{}}, outputs)
	for _, source := range []string{"input", `import "a" as $a; $a`, `include "a"; .`, `_multiply("x"; 1e9)`, `_assign(.[1e8]; 1)`} {
		_, err := Compile(source)
		assert.Error(t, err, source)
	}
}
