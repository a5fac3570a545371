package e2e

import (
	"encoding/xml"
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

type reportedCase struct {
	Name    string  `xml:"name,attr"`
	Time    float64 `xml:"time,attr"`
	Failure *string `xml:"failure"`
	Skipped *string `xml:"skipped"`
	Output  string  `xml:"system-out"`
}

func (c reportedCase) String() string {
	switch {
	case c.Failure != nil:
		return "failed: " + *c.Failure
	case c.Skipped != nil:
		return "skipped: " + *c.Skipped
	}
	return "passed: " + c.Output
}

// report runs `crdlink ci`, and returns its exit status and its cases by name.
func (p *project) report(args ...string) (int, map[string]reportedCase) {
	return p.awaitReport(p.startReport(args...))
}

func (p *project) startReport(args ...string) *testenv.Process {
	cmd := exec.Command(testenv.Binary(p.t, "crdlink"), append([]string{"ci", "--junit", "out/report.xml", "--", "--port", fmt.Sprint(freePort(p.t))}, args...)...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return testenv.Start(p.t, cmd)
}

func (p *project) awaitReport(ci *testenv.Process) (int, map[string]reportedCase) {
	status := ci.Wait()
	var report struct {
		Cases []reportedCase `xml:"testsuite>testcase"`
	}
	require.NoError(p.t, xml.Unmarshal([]byte(p.read("out/report.xml")), &report))
	cases := map[string]reportedCase{}
	for _, c := range report.Cases {
		cases[c.Name] = c
	}
	return status, cases
}

const configMapRow = `k8s_link('config', blob('{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}'))`

func TestTheReportHasEachRowsVerdictCauseAndTime(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile(configMapRow,
		`wait_for_crds('late', 'Late.example.test', timeout='3s', resource_deps=['config'])`,
		`wait_for_crds('later', 'Later.example.test')`,
		`local_resource('app&co', 'true', resource_deps=['late'])`,
		`local_resource('manual', 'true', auto_init=False)`)
	status, cases := p.report()
	assert.Equal(t, 1, status)
	assert.Equal(t, "passed: Ready: 1 object, 0 pods", cases["config"].String())
	assert.Regexp(t, `(?s)^failed: crdlink: late not ready after 3s.*Late\.`, cases["late"].String())
	assert.GreaterOrEqual(t, cases["late"].Time, 3.0)
	assert.Regexp(t, `^skipped: not ready when another row failed: .*Later\.`, cases["later"].String())
	assert.Equal(t, "skipped: not started: it waits for late", cases["app&co"].String())
	assert.Regexp(t, "^skipped", cases["manual"].String())

	p.tiltfile(configMapRow, `local_resource('last', 'echo done', resource_deps=['config'])`)
	status, cases = p.report()
	assert.Zero(t, status)
	assert.Equal(t, "passed: done", cases["last"].String())
}

func TestTheReportFailsHoweverTiltDoes(t *testing.T) {
	p := newProject(t, "one-row")
	for _, c := range []struct{ tiltfile, flag, row, cause string }{
		{`local_resource('job', 'echo no luck; exit 3')`, "--timeout=1m", "job", "no luck"},
		{`fail('a typo')`, "--timeout=1m", "(Tiltfile)", "a typo"},
		{`wait_for_crds('late', 'Late.example.test')`, "--timeout=6s", "late", "not ready when Tilt ended"},
		{configMapRow, "--no-such-flag", "(Tilt)", "exit status 1"},
	} {
		p.tiltfile(c.tiltfile)
		status, cases := p.report(c.flag)
		assert.Equal(t, 1, status)
		assert.Regexp(t, "(?s)^failed: .*"+c.cause, cases[c.row].String())
	}
}
