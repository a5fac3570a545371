package objects

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

type recorder chan string

func (r recorder) Changed(object *Packed) { r <- "changed " + string(object.UID) }
func (r recorder) Deleted(uid types.UID)  { r <- "deleted " + string(uid) }
func (r recorder) Listed()                { r <- "listed" }

func TestObjectReplacedDuringAGapIsDeletedAndThenChanged(t *testing.T) {
	const pod = `{"metadata": {"name": %q, "uid": %q, "resourceVersion": "1"}}`
	const list = `{"metadata": {"resourceVersion": "1"}, "items": [` + pod + `]}`
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			fmt.Fprintf(w, list, "web", "old")
		case 2:
			fmt.Fprintf(w, `{"type": "ADDED", "object": `+pod+`}`, "job", "brief")
			fmt.Fprintf(w, `{"type": "DELETED", "object": `+pod+`}`, "job", "brief")
			fmt.Fprint(w, `{"type": "ERROR", "object": {"code": 410, "reason": "Expired"}}`)
		case 3:
			fmt.Fprintf(w, list, "web", "new")
		default:
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	client, err := NewClient(&rest.Config{Host: server.URL}, nil)
	require.NoError(t, err)
	calls := make(recorder, 16)
	go client.Watch(t.Context(), Pods, calls)

	for _, want := range []string{"changed old", "listed", "changed brief", "deleted brief", "deleted old", "changed new", "listed"} {
		select {
		case call := <-calls:
			require.Equal(t, want, call)
		case <-time.After(10 * time.Second):
			t.Fatalf("no call in place of %q", want)
		}
	}
}
