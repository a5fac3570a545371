package stages

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// steppedScheduler is stepped by hand, against a stand-in server, because a real one cannot be made to deliver versions
// in a chosen order. The server answers every request with version 10.
type steppedScheduler struct {
	*scheduler
	t        *testing.T
	requests atomic.Int32
	// during runs while the server holds a request.
	during func()
	// unavailable is the number of the request that is answered with 503.
	unavailable int32
}

func newSteppedScheduler(t *testing.T, spec string) *steppedScheduler {
	s := &steppedScheduler{t: t, during: func() {}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if s.requests.Add(1) == s.unavailable {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		s.during()
		_, _ = fmt.Fprint(w, `{"kind": "Pod", "metadata": {"name": "a", "namespace": "b", "uid": "u", "resourceVersion": "10"}}`)
	}))
	t.Cleanup(server.Close)
	set, err := loadText(t, podStage+"  selector: {matchLabels: {state: new}}\n  next: {patches: [{template: 'metadata: {labels: {seen: x}}'}]}\n"+spec)
	require.NoError(t, err)
	client := objects.Client{REST: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}).CoreV1().RESTClient()}
	s.scheduler = newScheduler(&controller{client: client, events: &record.FakeRecorder{}}, objects.Pods, anyObject{})
	t.Cleanup(s.queue.ShutDown)
	s.setStages(set.stages)
	return s
}

func packed(t *testing.T, resource objects.Resource, format string, args ...any) *objects.Packed {
	object, err := objects.Pack(resource, fmt.Appendf(nil, format, args...))
	require.NoError(t, err)
	return object
}

func (s *steppedScheduler) see(uid types.UID, version int, labels string) {
	s.Changed(packed(s.t, objects.Pods, `{"metadata": {"name": "a", "namespace": "b", "uid": %q, "resourceVersion": "%d", "labels": {%s}}}`, uid, version, labels))
}

func (s *steppedScheduler) step(uid types.UID) {
	s.process(s.t.Context(), uid, rand.New(rand.NewPCG(1, 1)))
}

const (
	matching = `"state": "new"`
	anHour   = "  delay: {durationMilliseconds: 3600000}"
)

func TestOnlyANewVersionRestartsTheClock(t *testing.T) {
	s := newSteppedScheduler(t, anHour)
	s.see("u", 1, matching)
	s.step("u")
	pending, soon := &s.entries["u"].run, time.Now().Add(time.Minute)
	pending.due = soon

	s.see("u", 1, matching)
	s.step("u")
	assert.Equal(t, soon, pending.due)
	s.see("u", 2, matching)
	s.step("u")
	assert.Greater(t, time.Until(pending.due), 50*time.Minute)
	assert.Zero(t, s.requests.Load())

	pending.due = time.Time{}
	s.step("u")
	assert.EqualValues(t, 1, s.requests.Load())
}

func TestPendingStageDoesNotPassToASuccessorOfTheSameName(t *testing.T) {
	s := newSteppedScheduler(t, anHour)
	s.see("u", 1, matching)
	s.step("u")
	s.entries["u"].run.due = time.Time{}
	s.Deleted("u")
	s.see("successor", 2, "")
	s.step("u")
	s.step("successor")
	assert.Zero(t, s.requests.Load())
}

func TestVersionsSeenWhileAStageRunsDoNotPlayItAgain(t *testing.T) {
	s := newSteppedScheduler(t, "")
	s.during = func() { s.see("u", 1, matching); s.see("u", 2, matching) }
	s.see("u", 1, matching)
	s.step("u")
	s.step("u")
	assert.EqualValues(t, 1, s.requests.Load())

	s.see("u", 11, matching)
	s.step("u")
	assert.EqualValues(t, 2, s.requests.Load(), "a later version that still matches plays again")
	s.see("u", 12, matching+`, "seen": "x"`)
	s.step("u")
	assert.EqualValues(t, 2, s.requests.Load(), "a Stage that changes nothing sends nothing")
}

func TestImmediateNextStageTakesTheAnswerWithoutTheWatch(t *testing.T) {
	for spec, version := range map[string]string{"": "1", "  immediateNextStage: true": "10"} {
		s := newSteppedScheduler(t, spec)
		s.see("u", 1, matching)
		s.step("u")
		assert.Equal(t, version, s.entries["u"].latest.ResourceVersion, spec)
	}
}

func TestDisregardedObjectIsNotPlayed(t *testing.T) {
	s := newSteppedScheduler(t, "")
	var err error
	s.scope, err = Selection{AllNodes: true, DisregardLabels: "status=custom"}.compile()
	require.NoError(t, err)
	s.see("u", 1, matching+`, "status": "custom"`)
	s.step("u")
	assert.Zero(t, s.requests.Load())
	s.see("u", 2, matching)
	s.step("u")
	assert.EqualValues(t, 1, s.requests.Load())
}

func TestIdleStageIsReportedOnceUnlessItDidItsWork(t *testing.T) {
	s := newSteppedScheduler(t, "")
	var warnings []string
	s.onWarn = func(stage, message string) { warnings = append(warnings, stage+" "+message) }
	const done = matching + `, "seen": "x"`
	s.see("u", 1, matching)
	s.step("u")
	s.see("u", 10, done)
	s.step("u")
	assert.Empty(t, warnings)

	for _, uid := range []types.UID{"v", "w"} {
		s.see(uid, 1, done)
		s.step(uid)
	}
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "mine matched Pod b/a and changed nothing")
}
