package row

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/link/readiness"
)

func at(seconds int) time.Time { return time.Unix(1e9+int64(seconds), 0) }

func stateOf(verdicts ...readiness.Verdict) State {
	var state State
	for i, verdict := range verdicts {
		state = state.With(Item{Subject: string(rune('a' + i)), Verdict: verdict, Message: "because"})
	}
	return state
}

func TestDeadline(t *testing.T) {
	const ready, waiting, failing, failed = readiness.Ready, readiness.Waiting, readiness.Failing, readiness.Failed
	const unknown = readiness.Unknown
	crashing := StateOf(Item{Subject: "deployment", UID: "d", Verdict: waiting}, Item{Subject: "pod", Verdict: failing, owners: []types.UID{"d"}})
	pod := func(name string, verdict readiness.Verdict, restarts int32) Item {
		return Item{Subject: name, Verdict: verdict, owners: []types.UID{types.UID(name + "-0"), types.UID(name)}, restarts: restarts}
	}
	type step struct {
		second int
		state  State
	}
	for name, c := range map[string]struct {
		steps []step
		want  string
	}{
		"a terminal failure ends at once":    {[]step{{0, stateOf(waiting, failed)}}, "failed:\n  b: because"},
		"a failure has 30 s to pass":         {[]step{{0, stateOf(failing)}, {29, stateOf(failing)}, {30, stateOf(failing)}}, "failed, and has not recovered in 30s:\n  a: because"},
		"a crash loop does not start afresh": {[]step{{0, stateOf(failing)}, {20, stateOf(waiting)}, {31, stateOf(waiting)}, {35, stateOf(failing)}}, "failed, and has not recovered in 30s:\n  a: because"},
		"readiness clears a failure":         {[]step{{0, stateOf(failing, unknown)}, {20, stateOf(ready, unknown)}, {35, stateOf(failing, unknown)}}, ""},
		"the grace waits for the rest":       {[]step{{0, stateOf(failing, waiting)}, {29, stateOf(failing, ready)}, {58, stateOf(failing, ready)}, {59, stateOf(failing, ready)}}, "failed, and has not recovered in 30s:\n  a: because"},
		"a pod that has waited gets one more try": {[]step{
			{0, StateOf(pod("app", failing, 1), pod("db", waiting, 0))}, {10, StateOf(pod("app", failing, 3))}, {50, StateOf(pod("app", failing, 3))}, {55, StateOf(pod("app", failing, 4))},
		}, "failed, and has not recovered in 30s:\n  app: "},
		"a database that has stumbled is on its way again": {[]step{
			{0, StateOf(pod("app", failing, 1), pod("db", failing, 0))}, {5, StateOf(pod("app", failing, 1), pod("db", waiting, 1))}, {40, StateOf(pod("app", failing, 3), pod("db", waiting, 1))},
			{41, StateOf(pod("app", failing, 3))},
		}, ""},
		"but not for what the failure holds back": {[]step{{0, crashing}, {30, crashing}}, "failed, and has not recovered in 30s:\n  pod: "},
		"the timeout names all that is left":      {[]step{{0, stateOf(waiting)}, {60, stateOf(waiting, ready, readiness.Unknown)}}, "not ready after 1m0s:\n  c: because\n  a: because"},
		"the timeout counts from a regression":    {[]step{{0, stateOf(waiting)}, {50, stateOf(ready)}, {70, stateOf(waiting)}, {120, stateOf(waiting)}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			deadline, got := Deadline{Timeout: time.Minute, GracePeriod: DefaultGracePeriod}, ""
			for _, step := range c.steps {
				require.Empty(t, got, "gave up too soon")
				if _, err := deadline.Check(step.state, at(step.second)); err != nil {
					got = err.Error()
				}
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestDeadlineSaysWhenToLookAgain(t *testing.T) {
	deadline := Deadline{Timeout: time.Minute, GracePeriod: DefaultGracePeriod}
	next, _ := deadline.Check(stateOf(readiness.Waiting), at(0))
	assert.Equal(t, time.Minute, next)
	next, _ = deadline.Check(stateOf(readiness.Failing), at(10))
	assert.Equal(t, 30*time.Second, next)
}

func TestAStatusWithoutAGenerationIsDistrustedAfterAnEdit(t *testing.T) {
	seen := func(generation int64, spec, status byte, specAt, statusAt int) observation {
		return observation{
			Result: readiness.Result{Verdict: readiness.Ready, Unversioned: true},
			uid:    "u", generation: generation, spec: [32]byte{spec}, status: [32]byte{status}, specAt: at(specAt), statusAt: at(statusAt),
		}
	}
	for name, c := range map[string]struct {
		observations []observation
		doubted      bool
	}{
		"a first generation":           {[]observation{seen(1, 1, 1, 0, 0)}, false},
		"an edit":                      {[]observation{seen(1, 1, 1, 0, 0), seen(2, 2, 1, 9, 0)}, true},
		"an edit, then a new status":   {[]observation{seen(2, 2, 1, 9, 0), seen(2, 2, 2, 9, 9)}, false},
		"an edit before the row began": {[]observation{seen(2, 2, 1, 9, 0)}, true},
		"both in one second, unseen":   {[]observation{seen(1, 1, 1, 0, 0), seen(2, 2, 2, 9, 9)}, true},
		"a status later than the edit": {[]observation{seen(2, 2, 1, 0, 9)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			var h history
			for _, s := range c.observations {
				h.observe(s, at(10))
			}
			early, _ := h.result(at(14), false)
			late, _ := h.result(at(15), false)
			assert.Equal(t, c.doubted, early.Verdict == readiness.Waiting)
			assert.Equal(t, readiness.Ready, late.Verdict)
			assert.Equal(t, c.doubted, late.Message != "", "says that the status may be old")
		})
	}
}

func TestTheChangeLogHasOneLineForEachChange(t *testing.T) {
	var changes ChangeLog
	assert.Empty(t, changes.Lines(Starting()))
	assert.Equal(t, []string{"a: waiting: because", "b: ready: because"}, changes.Lines(stateOf(readiness.Waiting, readiness.Ready)))
	assert.Empty(t, changes.Lines(stateOf(readiness.Waiting, readiness.Ready)))
	assert.Equal(t, []string{"a: ready: because", "Ready: 2 kinds"}, changes.Lines(stateOf(readiness.Ready, readiness.Ready)))
	assert.Empty(t, changes.Lines(Starting()), "a watch that starts afresh")
	assert.Empty(t, changes.Lines(stateOf(readiness.Ready, readiness.Ready)))
}

func TestAPatientDeadlineTimesOutOnAFailureToo(t *testing.T) {
	deadline := Deadline{Timeout: time.Minute, GracePeriod: DefaultGracePeriod, Patient: true}
	for second, want := range []error{nil, nil, ErrTimeout} {
		_, err := deadline.Check(stateOf(readiness.Failing), at(30*second))
		assert.ErrorIs(t, err, want)
	}
}
