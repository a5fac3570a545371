package stages

import (
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// A real API server cannot be made to fail one request, so a scripted one stands in here.
func TestRetryResumesAtTheFailedAction(t *testing.T) {
	requests := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.Method
		if len(requests) == 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, `{"metadata": {"resourceVersion": "2"}}`)
	}))
	defer server.Close()
	set, err := loadText(t, podStage+"  selector: {matchLabels: {state: new}}\n  next: {patches: [{template: 'metadata: {labels: null}'}], delete: true}")
	require.NoError(t, err)
	client := objects.Client{REST: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}).CoreV1().RESTClient()}
	p := newPlayer(&controller{client: client}, objects.Pods, anyObject{})
	defer p.queue.ShutDown()
	p.setStages(set.stages)
	see := func(metadata string) {
		pod, err := objects.Pack(objects.Pods, []byte(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "b", "uid": "u", ` + metadata + `}}`))
		require.NoError(t, err)
		p.Changed(pod)
		p.visit(t.Context(), "u", rand.New(rand.NewPCG(1, 1)))
	}

	see(`"resourceVersion": "1", "labels": {"state": "new"}`)
	pending := &p.entries["u"].run
	assert.Equal(t, 1, pending.failures)
	pending.due = time.Time{}
	// The Stage's own patch has made its selector miss.
	see(`"resourceVersion": "2"`)
	require.Len(t, requests, 3)
	assert.Equal(t, []string{"PATCH", "DELETE", "DELETE"}, []string{<-requests, <-requests, <-requests})
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	for failures, base := range map[int]time.Duration{0: time.Second, 3: 8 * time.Second, 11: 32 * time.Minute, 500: 32 * time.Minute} {
		assert.InDelta(t, 1.1, float64(backoff(failures))/float64(base), 0.1001)
	}
}
