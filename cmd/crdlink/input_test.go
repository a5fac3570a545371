package main

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

const savedWidget = "{apiVersion: example.test/v1, kind: Widget, metadata: {name: w}, status: {size: 3}}"

func offline(t *testing.T, stdin string, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(t, "crdlink"), append([]string{"status", "--offline", "-f", "-"}, args...)...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	cmd.Stdin = strings.NewReader(stdin)
	return cmd
}

func TestAnExpressionThatBuildsTooMuchIsCutOff(t *testing.T) {
	const (
		long    = `("x" * 1000000) as $s | `
		doubled = `reduce range(60) as $i `
	)
	for _, expression := range []string{
		`"x" * 2e9`, `2e9 * "x"`, `"xx" * infinite`, `{a: "x"} | .a *= 2e9`, `try ("x" * 2e9) catch true`,
		`[range(1e9)]`, `[repeat("x" * 60000)]`, long + `[repeat($s + "y")]`, `def f: [f]; f`, long + `def f: ($s + "y") as $t | f, $t; f`,
		doubled + `("x"; . + .)`, doubled + `("x"; "\(.)\(.)")`, doubled + `([1]; . + .)`, doubled + `(3; . * .)`, doubled + `("\\"; tojson)`, doubled + `("x"; @base64 | @base64)`,
		doubled + `(1; [., .]) | tojson`, doubled + `(1; {a: ., b: .}) | . == .`, doubled + `({}; .a = . | .b = .a) | flatten`, doubled + `([1]; . as $v | map($v, $v)) | error`,
		`null | .[5e8] = 1`, `null | .[5e8] |= 1`, `null | .a[5e8] += 1`, `null | setpath([5e8]; 1)`, `null | pick(.[5e8])`, `fromstream([[5e8], 1])`, `null | .[range(9999)][4e5] = 1`,
		`null | setpath("a" * 4e5 / ""; 1)`, long + `[range(9999)] | join($s)`, long + `add(range(9999) | $s)`, long + `[range(9999) | $s] | add`,
		long + `[range(9999)] | (.[], .) |= if type == "array" then tojson else $s end`, long + `[range(9999)] | walk(if type == "array" then tojson else $s end)`,
		long + `$s | gsub("x"; $s)`, long + `$s * 4 | [match(""; "g")]`, long + `$s | sub(([range(600) | "(?<g\(.)>"] | add) + ".*" + ")" * 600; tojson)`,
		`"x" | test("(" + "a" * 3000 + "){1000}")`, `"x" * 4e6 | explode | implode`, `"x" * 4e6 | split("")`, `"x" * 4e6 | indices("x")`, `"\u0001" * 4e6 | tojson`,
		`"[" + "{\"a\":{}}," * 4e5 + "1]" | fromjson`, `[[range(20000)], (range(20000) | [])] | transpose`, `0 | strftime("%1024Y" * 6e5)`, `[range(9)] | [combinations(9)]`,
		`("x" * 4e5 | explode) as $l | def f: $l[] | f; f`,
	} {
		process := testenv.Start(t, testenv.UnderMemoryCap(t, offline(t, savedWidget, "--ready", expression)))
		assert.Zero(t, process.Wait(), expression)
		assert.True(t, process.Printed("unknown", "--ready", "it was cut off"), "%s: %.300s", expression, process.Output())
	}
}

func TestAliasesThatExpandTooFarAreRefused(t *testing.T) {
	for name, text := range testenv.ExpandingAliases() {
		process := testenv.Start(t, testenv.UnderMemoryCap(t, offline(t, text)))
		assert.Equal(t, 2, process.Wait(), name)
		assert.Regexp(t, `^crdlink: stdin:\d+: its aliases expand past the limit`, process.LastLines(1), name)
	}
}

func TestCtrlCEndsAWaitForInput(t *testing.T) {
	for _, command := range []string{"apply", "wait", "status", "status --offline", "delete"} {
		for _, file := range []string{"-", "fifo"} {
			cmd := exec.Command(testenv.Binary(t, "crdlink"), append(strings.Fields(command), "-f", file)...)
			cmd.Env = []string{"HOME=" + t.TempDir()}
			assert.Equal(t, 130, testenv.InterruptWhileReading(t, cmd), "%s -f %s", command, file)
		}
	}
}

const (
	// controlsInYAML is also how JSON spells them.
	controlsInYAML = `\u001b]0;title\u0007\u001b[31m\u009b\u202e`
	controlsShown  = `\x1b]0;title\a\x1b[31m\u009b\u202e`
)

func assertShownAsText(t *testing.T, output string, times int) {
	t.Helper()
	assert.GreaterOrEqual(t, strings.Count(output, controlsShown), times, output)
	assert.False(t, strings.ContainsAny(output, "\x1b\a\u009b\u202e"), "%q", output)
}

func TestControlsInAFileAreShownAsText(t *testing.T) {
	saved := `{apiVersion: a.b/v1, kind: A, metadata: {name: "\x7f` + controlsInYAML + `"}, status: {phase: Failed, message: "` + controlsInYAML + `"}}`
	assertShownAsText(t, testenv.Start(t, offline(t, saved)).Succeeds().Output(), 2)
	assertShownAsText(t, testenv.Start(t, offline(t, saved, "-f", "\x1b]0;title\a\x1b[31m\u009b\u202e")).Fails().Output(), 1)

	output := testenv.Start(t, offline(t, saved, "-o", "json")).Succeeds().Output()
	assertShownAsText(t, output, 0)
	var findings []struct{ Name string }
	require.NoError(t, json.Unmarshal([]byte(output), &findings))
	assert.Equal(t, "\x7f\x1b]0;title\a\x1b[31m\u009b\u202e", findings[0].Name)
}

func TestControlsFromTheClusterAreShownAsText(t *testing.T) {
	s := newShell(t)
	s.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	s.Patch("Widget", "w", `{"status": {"conditions": [{"type": "Stalled", "status": "True", "message": "`+controlsInYAML+`"}]}}`, "status")
	s.Apply(`{apiVersion: v1, kind: Event, metadata: {name: e}, type: Warning, reason: Odd,
  involvedObject: {namespace: NAMESPACE, uid: ` + string(s.Get("Widget", "w").GetUID()) + `}}`)
	s.Patch("Event", "e", `{"message": "`+controlsInYAML+`"}`)
	assertShownAsText(t, s.run("status widgets.example.test/w").Fails().Output(), 2)
	assertShownAsText(t, s.run("wait widgets.example.test/w").Fails().Output(), 2)

	s.Webhook().Deny("\x1b]0;title\a\x1b[31m\u009b\u202e")
	testenv.Until(t, "the webhook is in force", func() bool { return s.run("apply -f - --wait=false", testenv.Widget("other", 1)).Wait() != 0 })
	assertShownAsText(t, s.run("apply -f -", testenv.Widget("other", 2)).Fails().Output(), 2)
}
