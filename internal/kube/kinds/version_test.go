package kinds

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

func TestResolveInVersionFollowsCRDsWithOnlyListAndWatch(t *testing.T) {
	const crd = `{"metadata": {"name": "widgets.example.com", "uid": "u", "resourceVersion": "1"},
		"spec": {"group": "example.com", "names": {"kind": "Widget", "plural": "widgets", "singular": "thing"},
			"versions": [{"name": "v1", "served": true}]},
		"status": {"conditions": [{"type": "Established", "status": "True"}]}}`
	deleted := make(chan struct{})
	routes := http.NewServeMux()
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	routes.HandleFunc("/apis/example.com/v1", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"resources": [{"name": "widgets", "kind": "Widget"}]}`) // even after the deletion
	})
	routes.HandleFunc("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("watch") {
			fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1"}, "items": [%s]}`, crd)
			return
		}
		w.(http.Flusher).Flush()
		select {
		case <-deleted:
			fmt.Fprintf(w, `{"type": "DELETED", "object": %s}`, crd)
		case <-r.Context().Done():
		}
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	client, err := cluster.New(&rest.Config{Host: server.URL}, "")
	require.NoError(t, err)
	catalog := NewCatalog(t.Context(), client, func() {})
	resolve := func(kind string) (Kind, error) {
		return catalog.ResolveInVersion(t.Context(), schema.FromAPIVersionAndKind("example.com/v1", kind))
	}

	for _, name := range []string{"Widget", "widget", "Thing"} {
		kind, err := resolve(name)
		require.NoError(t, err, name)
		assert.EqualValues(t, "u", kind.CRD, name)
	}
	_, err = resolve("widgets")
	assert.True(t, Absent(err), "a plural: %v", err)

	close(deleted)
	assert.Eventually(t, func() bool {
		_, err := resolve("Widget")
		return Absent(err)
	}, 10*time.Second, 10*time.Millisecond)
}
