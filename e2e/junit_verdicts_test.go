package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/crdlink/crdlink/internal/testenv"
)

func TestRowsThatWereGreenPassThoughAnotherFailsAtOnce(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile(configMapRow,
		`k8s_yaml('operator.yaml')`,
		`local_resource('job', 'true', allow_parallel=True)`,
		`local_resource('server', serve_cmd='sleep 600', readiness_probe=probe(exec=exec_action(['true'])), allow_parallel=True)`,
		`local_resource('unready', serve_cmd='sleep 600', readiness_probe=probe(exec=exec_action(['false'])), allow_parallel=True)`,
		`local_resource('slow', 'sleep 600', allow_parallel=True)`,
		`local_resource('bad', 'exit 3', resource_deps=['config', 'operator', 'job', 'server'], allow_parallel=True)`)
	status, cases := p.report()
	assert.Equal(t, 1, status)
	for row, want := range map[string]string{
		"config": "passed", "operator": "passed", "job": "passed", "server": "passed", "unready": "skipped", "slow": "skipped", "bad": "failed",
	} {
		assert.Regexp(t, "^"+want, cases[row].String(), row)
	}
}

func TestARowThatRegressedDoesNotPass(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	p.MakeReady("w")
	p.tiltfile(`k8s_link('widget', attach='widgets.example.test/w')`,
		`local_resource('bad', 'until test -e fail; do sleep 0.05; done; exit 3', resource_deps=['widget'], allow_parallel=True)`)
	ci := p.startReport()
	ci.AwaitOutput("bad │", "Running cmd")
	p.Patch("Widget", "w", `{"status": {"conditions": [{"type": "Ready", "status": "False", "message": "gone \u001b[2J"}]}}`, "status")
	ci.AwaitOutput("widget │", "waiting", `gone \x1b[2J`)
	p.write("fail")
	_, cases := p.awaitReport(ci)
	assert.Regexp(t, `^skipped: not ready when another row failed: .*gone \\x1b\[2J`, cases["widget"].String())
	assert.Regexp(t, "^failed", cases["bad"].String())
}

func TestANativeRowThatRegressedDoesNotPass(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile(`local_resource('server', serve_cmd='sleep 600', allow_parallel=True,`,
		`  readiness_probe=probe(exec=exec_action(['sh', '-c', 'test ! -e down || { echo >> refusals; exit 1; }']), period_secs=1, failure_threshold=1))`,
		// Tilt starts a probe only once it has taken the result of the one before.
		`local_resource('bad', 'touch down refusals; until test $(wc -l < refusals) -ge 2; do sleep 0.05; done; exit 3', resource_deps=['server'], allow_parallel=True)`)
	_, cases := p.report()
	assert.Regexp(t, "^skipped: not ready when another row failed", cases["server"].String())
}
