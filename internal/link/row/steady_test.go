package row_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	. "github.com/crdlink/crdlink/internal/link/readiness" //nolint:revive // the verdicts read best bare
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/testenv"
)

// These are states, and last states, of a container.
const (
	firstRun    = `{}`
	crashed     = `{"terminated": {"exitCode": 3}}`
	afterACrash = crashed
)

// reportContainer stands in for a real kubelet, for a held pod.
func reportContainer(w *testenv.World, pod, ready, state, lastState string) {
	w.Patch("Pod", pod, fmt.Sprintf(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": %q}], "containerStatuses": [
		{"name": "main", "image": "app", "imageID": "", "containerID": "containerd://1", "state": %s, "lastState": %s}]}}`, ready, state, lastState), "status")
}

func runningSince(start time.Time) string {
	return fmt.Sprintf(`{"running": {"startedAt": %q}}`, start.UTC().Format(time.RFC3339))
}

func (r *running) everAwaitedSteadiness() bool {
	return slices.ContainsFunc(r.history(), func(state row.State) bool {
		return slices.ContainsFunc(state.Items(), func(item row.Item) bool { return item.Subject == "new containers" })
	})
}

// podWatches lets a test hold back the events of one of a row's watches of pods.
type podWatches struct {
	config *rest.Config
	opened atomic.Int32
	held   sync.RWMutex
}

// holdablePodWatch counts the watches from 1, in the order in which they open.
func holdablePodWatch(w *testenv.World, number int32) *podWatches {
	watches := &podWatches{}
	watches.config = intercept(w, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err == nil && strings.HasSuffix(r.URL.Path, "/pods") && r.URL.Query().Has("watch") && watches.opened.Add(1) == number {
			response.Body = heldBody{response.Body, &watches.held}
		}
		return response, err
	})
	return watches
}

// lagDuring holds the watch during change, and then for long enough to let a hasty row turn green.
func (p *podWatches) lagDuring(r *running, change func()) {
	p.held.Lock()
	defer p.held.Unlock()
	change()
	require.Never(r.t, func() bool { return r.wasEver(Ready) }, 500*time.Millisecond, 10*time.Millisecond)
}

// A pod in the row's own YAML is watched twice: as an object, and as a linked pod. Either watch may lag.
func TestAPodThatCrashesAtOnceIsNeverGreenWhileAWatchLags(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lagging   int32
		strangers int
	}{
		"the first":                   {lagging: 1},
		"the second":                  {lagging: 2},
		"the first, among many pods":  {lagging: 1, strangers: 200},
		"the second, among many pods": {lagging: 2, strangers: 200},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			for i := range c.strangers {
				w.Apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: stranger-%d}, spec: {schedulerName: none, containers: [{name: a, image: a}]}}", i))
			}
			watches := holdablePodWatch(w, c.lagging)
			r := startWith(w, watches.config, row.Spec{Objects: w.Objects(testenv.Pod{Name: "late", Held: true}.String())}, nil)
			testenv.Until(t, "both watches run", func() bool { return watches.opened.Load() == 2 && len(r.state().Pods) == 1 })

			watches.lagDuring(r, func() {
				reportContainer(w, "late", "True", runningSince(time.Now()), afterACrash)
				testenv.Until(t, "one watch has the start", func() bool { return strings.Contains(r.text(), "/late: ready") || r.state().Pods[0].Started })
			})
			testenv.Until(t, "the row waits for the container", func() bool { return r.everAwaitedSteadiness() || r.wasEver(Ready) })
			reportContainer(w, "late", "False", crashed, afterACrash)
			r.await(Failing, "exit code 3")
			assert.False(t, r.wasEver(Ready))
		})
	}
}

func TestReadyDoesNotOvertakeAPodThatHasAlreadyCrashed(t *testing.T) {
	w := newWorld(t)
	watches := holdablePodWatch(w, 1)
	r := startWith(w, watches.config, row.Spec{Objects: w.Objects(testenv.WidgetCRD, testenv.Widget("w", 1))}, nil)
	w.Apply(testenv.Pod{Name: "first", Owner: w.Await("Widget", "w")}.String())
	r.await(Waiting, "/first: ready")

	watches.lagDuring(r, func() {
		w.Apply(testenv.Pod{Name: "second", Held: true, Owner: w.Get("Widget", "w")}.String())
		reportContainer(w, "second", "False", crashed, firstRun)
		w.MakeReady("w")
		testenv.Until(t, "the row has the operator's word", func() bool { return strings.Contains(r.text(), "/w: ready") })
	})
	r.await(Failing, "exit code 3")
	assert.False(t, r.wasEver(Ready))
}

// A slow kubelet, or a node whose clock is behind, tells of a start that seems long past.
func TestAContainerRunsForAMomentFromWhenItsStartIsSeen(t *testing.T) {
	w := newWorld(t)
	r := start(w, testenv.WidgetCRD, testenv.Widget("w", 1))
	w.Apply(testenv.Pod{Name: "member", Held: true, Owner: w.Await("Widget", "w")}.String())
	w.MakeReady("w")
	r.await(Waiting, "/w: ready", "/member: waiting")

	reported := time.Now()
	reportContainer(w, "member", "True", runningSince(reported.Add(-time.Hour)), firstRun)
	r.await(Ready)
	assert.GreaterOrEqual(t, time.Since(reported), 3*time.Second)
}

func TestAnIgnoredPodNeedNotRunForAMoment(t *testing.T) {
	w := newWorld(t)
	spec := row.Spec{Objects: w.Objects(testenv.WidgetCRD, testenv.Widget("w", 1)), IgnorePods: []labels.Set{{"role": "extra"}}}
	r := startWith(w, w.Cluster.Config, spec, nil)
	w.Apply(testenv.Pod{Name: "extra", Labels: "role: extra", Held: true, Owner: w.Await("Widget", "w")}.String())
	reportContainer(w, "extra", "True", runningSince(time.Now()), afterACrash)
	testenv.Until(t, "the pod is seen to run", func() bool { return len(r.state().Pods) == 1 && r.state().Pods[0].Started })

	w.MakeReady("w")
	r.await(Ready)
	assert.False(t, r.everAwaitedSteadiness())
}
