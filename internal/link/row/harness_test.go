package row_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/testenv"
)

var shared testenv.PackageSandbox

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

func newWorld(t *testing.T) *testenv.World {
	t.Parallel()
	return testenv.NewWorld(t, shared.Cluster(t))
}

// running is a row that a test follows.
type running struct {
	t    testing.TB
	stop func()

	mu      sync.Mutex
	states  []row.State
	changes row.ChangeLog
	log     []string
}

func start(w *testenv.World, yaml ...string) *running {
	return startWith(w, w.Cluster.Config, row.Spec{Objects: w.Objects(yaml...)}, nil)
}

// startWith calls observe, if given, in the row's own goroutine.
func startWith(w *testenv.World, config *rest.Config, spec row.Spec, observe func(row.State)) *running {
	w.T.Helper()
	client, err := cluster.New(config, w.Namespace)
	require.NoError(w.T, err)
	r := &running{t: w.T, states: []row.State{row.Starting()}}
	subject, err := row.New(client, spec, row.Options{Project: w.Group, Name: "row", Log: func(line string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.log = append(r.log, line)
	}})
	require.NoError(w.T, err)

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		subject.Run(ctx, func(state row.State) {
			if observe != nil {
				observe(state)
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			r.states = append(r.states, state)
			r.log = append(r.log, r.changes.Lines(state)...)
		})
	}()
	r.stop = func() { cancel(); <-done }
	w.T.Cleanup(func() {
		if r.stop(); w.T.Failed() {
			w.T.Log("the row's log:\n" + r.text())
		}
	})
	return r
}

func (r *running) text() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.log, "\n")
}

func (r *running) history() []row.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.states
}

func (r *running) state() row.State {
	states := r.history()
	return states[len(states)-1]
}

// await waits until the row has a verdict, with an item that says each of texts.
func (r *running) await(verdict readiness.Verdict, texts ...string) row.State {
	r.t.Helper()
	var state row.State
	testenv.Until(r.t, "the row is "+string(verdict)+" "+strings.Join(texts, ", "), func() bool {
		state = r.state()
		return state.Verdict() == verdict && state.Settled() && !slices.ContainsFunc(texts, func(text string) bool {
			return !slices.ContainsFunc(state.Items(), func(item row.Item) bool { return strings.Contains(item.String(), text) })
		})
	})
	return state
}

func (r *running) wasEver(verdict readiness.Verdict) bool {
	return slices.ContainsFunc(r.history(), func(state row.State) bool { return state.Verdict() == verdict })
}

func podNames(state row.State) (names []string) {
	for _, pod := range state.Pods {
		names = append(names, pod.Name)
	}
	return names
}
