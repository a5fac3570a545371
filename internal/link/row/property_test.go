package row_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/testenv"
)

// model is what is true of a Widget and its pods.
type model struct {
	crd, started bool
	// current is set while the Widget says Ready for its generation.
	current bool
	held    []string
}

func (m model) ready() bool { return m.crd && m.started && m.current && len(m.held) == 0 }

// The row may lag behind a regression, as any watcher does. So the test lets it catch up at each
// step that leaves readiness, and from then on any green is false, however fast the events follow each other.
func TestARowIsGreenOnlyAndAlwaysWhenAllIsReady(t *testing.T) {
	testenv.CostlyProperty(t, 25, func(rt *rapid.T) {
		w := testenv.NewWorld(t, shared.Cluster(t))
		var m model
		var r *running
		var mayBeGreen, falseGreen atomic.Bool
		size, pods := 1, 0
		launch := func() {
			r = startWith(w, w.Cluster.Config, row.Spec{Objects: w.Objects(testenv.Widget("w", size))}, func(state row.State) {
				if state.Verdict() == readiness.Ready && !mayBeGreen.Load() {
					falseGreen.Store(true)
				}
			})
		}
		// step moves the model to next, by doing act.
		step := func(next model, act func()) {
			if m.ready() && !next.ready() {
				r.await(readiness.Ready)
			}
			if next.ready() {
				mayBeGreen.Store(true)
			}
			act()
			if m.ready() && !next.ready() {
				r.await(readiness.Waiting)
				mayBeGreen.Store(false)
			}
			m = next
		}
		exists := func() bool { return m.crd && m.started }
		actions := map[string]func(next model){
			"register the CRD": func(next model) {
				next.crd = true
				step(next, func() { w.Apply(testenv.WidgetCRD) })
			},
			"start or restart the row": func(next model) {
				next.started = true
				step(next, func() {
					if r != nil {
						r.stop()
					}
					launch()
				})
			},
			"edit the spec": func(next model) {
				if exists() {
					next.current = false
					step(next, func() {
						generation := w.Await("Widget", "w").GetGeneration()
						r.stop()
						size++
						launch()
						w.Await("Widget", "w", testenv.Generation(generation+1))
					})
				}
			},
			"report ready": func(next model) {
				next.current = true
				if exists() {
					step(next, func() { w.MakeReady("w") })
				}
			},
			"report unready": func(next model) {
				next.current = false
				if exists() {
					step(next, func() { w.Report("Widget", "w", "Ready=False", "busy") })
				}
			},
			"add a pod": func(next model) {
				if pods++; exists() {
					name := fmt.Sprint("pod-", pods)
					next.held = slices.Concat(m.held, []string{name})
					step(next, func() { w.Apply(testenv.Pod{Name: name, Held: true, Owner: w.Await("Widget", "w")}.String()) })
				}
			},
			"start a pod": func(next model) {
				if len(m.held) > 0 {
					next.held = m.held[1:]
					step(next, func() { w.Release(m.held[0]) })
				}
			},
			"delete the CRD": func(next model) {
				if m.crd {
					step(model{started: next.started}, w.RemoveWidgetCRD)
				}
			},
		}
		// Progress is likelier than setbacks, so that most cases get far.
		names := []string{"register the CRD", "start or restart the row", "report ready", "add a pod", "start a pod", "edit the spec", "report ready", "report unready", "delete the CRD"}
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(names), 12, 30).Draw(rt, "events") {
			actions[name](m)
		}
		for _, name := range names[:3] {
			if name != "start or restart the row" || !m.started {
				actions[name](m)
			}
		}
		for len(m.held) > 0 {
			actions["start a pod"](m)
		}
		r.await(readiness.Ready)
		r.stop()
		if falseGreen.Load() {
			rt.Fatalf("the row was green while something was not ready:\n%s", r.text())
		}
	})
}
