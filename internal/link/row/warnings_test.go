package row_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	. "github.com/crdlink/crdlink/internal/link/readiness" //nolint:revive // the verdicts read best bare
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/testenv"
)

func warn(w *testenv.World, name, reason string, about *unstructured.Unstructured) {
	w.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: %s}, type: Warning, reason: %s, message: %[1]s,
		involvedObject: {apiVersion: %[3]s, kind: %[4]s, namespace: NAMESPACE, name: %[5]s, uid: "%[6]s"}}`,
		name, reason, about.GetAPIVersion(), about.GetKind(), about.GetName(), about.GetUID()))
}

func TestWarningsAppearOnceForEachReasonAndObject(t *testing.T) {
	w := newWorld(t)
	w.Apply(testenv.WidgetCRD, testenv.Widget("w", 1), testenv.Pod{Name: "stranger"}.String())
	widget := w.MakeReady("w")
	w.Apply(testenv.Pod{Name: "member", Owner: widget}.String())
	warn(w, "early", "Slow", widget)
	r := start(w, testenv.Widget("w", 1))
	r.await(Ready)
	warn(w, "again", "Slow", widget)
	warn(w, "foreign", "Slow", w.Get("Pod", "stranger"))
	warn(w, "other", "Full", widget)
	warn(w, "last", "Slow", w.Get("Pod", "member"))
	testenv.Until(t, "the last warning is in the log", func() bool { return strings.Contains(r.text(), "/member: Slow: last") })
	assert.Equal(t, 3, strings.Count(r.text(), "warning: "))
	assert.Equal(t, Ready, r.state().Verdict())
}

func TestWhatAUserMayNotWatchDrawsANoteAndBlocksNothing(t *testing.T) {
	w := newWorld(t)
	w.Apply(testenv.WidgetCRD, `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: few},
			rules: [{apiGroups: ["", example.test], resources: [pods, configmaps, widgets], verbs: ["*"]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: few}, roleRef: {kind: Role, name: few}, subjects: [{kind: User, name: NAMESPACE}]}`)
	config := rest.CopyConfig(w.Cluster.Config)
	config.Impersonate.UserName = w.Namespace
	r := startWith(w, config, row.Spec{Objects: w.Objects(testenv.Widget("w", 1))}, nil)
	w.MakeReady("w")
	r.await(Ready)
	testenv.Until(t, "both notes are there", func() bool { return strings.Count(r.text(), "note: you may not watch") == 2 })
	w.Report("Widget", "w", "Ready=True", "still well")
	r.await(Ready, "still well")
	assert.Equal(t, 2, strings.Count(r.text(), "note: "))
}

// The operator changes its StatefulSet and then reports Ready, but the row hears of the two in the other order.
func TestReadyDoesNotOvertakeAChangeToAnOwnedWorkload(t *testing.T) {
	w := newWorld(t)
	w.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	w.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, ownerReferences: [%s]}, spec: {selector: {matchLabels: {app: db}},
		template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: db}]}}}}`, testenv.OwnerReference(w.Get("Widget", "w"))))
	var lag sync.RWMutex
	var asked atomic.Bool
	config := intercept(w, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err == nil && strings.HasSuffix(r.URL.Path, "/statefulsets") {
			asked.Store(true)
			if r.URL.Query().Has("watch") {
				response.Body = heldBody{response.Body, &lag}
			}
		}
		return response, err
	})
	r := startWith(w, config, row.Spec{Objects: w.Objects(testenv.Widget("w", 1))}, nil)
	r.await(Waiting, "StatefulSet "+w.Namespace+"/db: ready", "/db-0: ready")
	lag.Lock()
	asked.Store(false)
	w.Patch("StatefulSet", "db", `{"spec": {"minReadySeconds": 3600}}`)
	w.MakeReady("w")
	testenv.Until(t, "the row asks for the newest workloads", func() bool { return asked.Load() || r.wasEver(Ready) })
	lag.Unlock()
	r.await(Waiting, "stay ready for 3600 s")
	assert.False(t, r.wasEver(Ready))
}

// heldBody delivers nothing while its lock is held.
type heldBody struct {
	io.ReadCloser
	held *sync.RWMutex
}

func (b heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.held.RLock()
	defer b.held.RUnlock()
	return n, err
}
