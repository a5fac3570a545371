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

	"github.com/crdlink/crdlink/internal/link/pods"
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

// hasPod tells what the linker's watch has seen.
func (r *running) hasPod(verdict Verdict) bool {
	return slices.ContainsFunc(r.state().Pods, func(pod pods.Pod) bool { return pod.Verdict == verdict })
}

func (r *running) everAwaitedSteadiness() bool {
	return slices.ContainsFunc(r.history(), func(state row.State) bool {
		return slices.ContainsFunc(state.Items(), func(item row.Item) bool { return item.Subject == "new containers" })
	})
}

// podWatch lets a test hold back the events of one of a row's watches of pods.
type podWatch struct {
	config *rest.Config
	opened atomic.Int32
	held   sync.RWMutex
}

// holdablePodWatch picks the watch that opens as that number, from 1. The linker's opens after watchesBefore others.
func holdablePodWatch(w *testenv.World, number, watchesBefore int32) *podWatch {
	watch := &podWatch{}
	linkerMayList := make(chan struct{})
	if watchesBefore == 0 {
		close(linkerMayList)
	}
	watch.config = intercept(w, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !strings.HasSuffix(r.URL.Path, "/pods") || r.Method != http.MethodGet {
			return next.RoundTrip(r)
		}
		isWatch := r.URL.Query().Has("watch")
		// Only the linker lists whole pods.
		if !isWatch && !strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
			select {
			case <-linkerMayList:
			case <-r.Context().Done():
			}
		}
		response, err := next.RoundTrip(r)
		if err != nil || !isWatch {
			return response, err
		}
		opened := watch.opened.Add(1)
		if opened == number {
			response.Body = heldBody{response.Body, &watch.held}
		}
		if opened == watchesBefore {
			close(linkerMayList)
		}
		return response, nil
	})
	return watch
}

// lagDuring holds the watch during change, and then for long enough to let a hasty row turn green.
func (p *podWatch) lagDuring(r *running, change func()) {
	p.held.Lock()
	defer p.held.Unlock()
	change()
	require.Never(r.t, func() bool { return r.wasEver(Ready) }, 500*time.Millisecond, 10*time.Millisecond)
}

// crowd creates more pods than a row will list.
func crowd(w *testenv.World) {
	for i := range 201 {
		w.Apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: stranger-%d}, spec: {schedulerName: none, containers: [{name: a, image: a}]}}", i))
	}
}

// A pod in the row's own YAML is watched twice: as an object, and as a linked pod. Either watch may lag.
// Among many pods, the row's last list does not make up for that.
func TestAPodThatCrashesAtOnceIsNeverGreenWhileAWatchLags(t *testing.T) {
	t.Parallel()
	for name, number := range map[string]int32{"the object's": 1, "the linker's": 2} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			crowd(w)
			watch := holdablePodWatch(w, number, 1)
			r := startWith(w, watch.config, row.Spec{Objects: w.Objects(testenv.Pod{Name: "late", Held: true}.String())}, nil)
			r.await(Waiting, "/late: waiting")
			testenv.Until(t, "both watches run", func() bool { return watch.opened.Load() == 2 && len(r.state().Pods) == 1 })

			watch.lagDuring(r, func() {
				reportContainer(w, "late", "True", runningSince(time.Now()), afterACrash)
				testenv.Until(t, "one watch has the start", func() bool { return strings.Contains(r.text(), "/late: ready") || r.hasPod(Ready) })
			})
			testenv.Until(t, "the row waits for the container", func() bool { return r.everAwaitedSteadiness() || r.wasEver(Ready) })
			watch.lagDuring(r, func() {
				reportContainer(w, "late", "False", crashed, afterACrash)
				testenv.Until(t, "one watch has the crash", func() bool { return r.wasEver(Failing) || r.hasPod(Failing) })
			})
			r.await(Failing, "exit code 3")
			assert.False(t, r.wasEver(Ready))
		})
	}
}

func TestReadyDoesNotOvertakeAPodThatHasAlreadyCrashed(t *testing.T) {
	w := newWorld(t)
	watch := holdablePodWatch(w, 1, 0)
	r := startWith(w, watch.config, row.Spec{Objects: w.Objects(testenv.WidgetCRD, testenv.Widget("w", 1))}, nil)
	w.Apply(testenv.Pod{Name: "first", Owner: w.Await("Widget", "w")}.String())
	r.await(Waiting, "/w: waiting", "/first: ready")

	watch.lagDuring(r, func() {
		w.Apply(testenv.Pod{Name: "second", Held: true, Owner: w.Get("Widget", "w")}.String())
		reportContainer(w, "second", "False", crashed, firstRun)
		w.MakeReady("w")
		testenv.Until(t, "the row has the operator's word", func() bool { return strings.Contains(r.text(), "/w: ready") })
	})
	r.await(Failing, "exit code 3")
	assert.False(t, r.wasEver(Ready))
}

func TestAmongManyPodsTheEndOfAWaitDoesNotOvertakeACrash(t *testing.T) {
	w := newWorld(t)
	crowd(w)
	watch := holdablePodWatch(w, 1, 0)
	r := startWith(w, watch.config, row.Spec{Objects: w.Objects(testenv.WidgetCRD, testenv.Widget("w", 1))}, nil)
	w.Apply(testenv.Pod{Name: "member", Held: true, Owner: w.Await("Widget", "w")}.String())
	reportContainer(w, "member", "True", runningSince(time.Now()), firstRun)
	steadyAt := r.await(Waiting, "/w: waiting", "/member: ready").Pods[0].SteadyAt()

	watch.lagDuring(r, func() {
		reportContainer(w, "member", "False", crashed, firstRun)
		w.MakeReady("w")
		testenv.Until(t, "the wait is over", func() bool { return strings.Contains(r.text(), "/w: ready") && time.Now().After(steadyAt) })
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
	testenv.Until(t, "the pod is seen to run", func() bool { return r.hasPod(Ready) })

	w.MakeReady("w")
	r.await(Ready)
	assert.False(t, r.everAwaitedSteadiness())
}
