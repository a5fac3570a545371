package api

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// toggleServer stands in for Tilt's API, with one ConfigMap.
type toggleServer struct {
	disabled       atomic.Bool
	events         chan struct{}
	opened, closed atomic.Int32
}

func (s *toggleServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	object := func() string {
		return fmt.Sprintf(`{"metadata": {"name": "toggle", "resourceVersion": "1"}, "data": {"isDisabled": "%t"}}`, s.disabled.Load())
	}
	w.Header().Set("Content-Type", "application/json")
	switch {
	case strings.HasSuffix(r.URL.Path, "/toggle"):
		_, _ = fmt.Fprint(w, object())
	case !r.URL.Query().Has("watch"):
		_, _ = fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1"}, "items": [%s]}`, object())
	default:
		s.opened.Add(1)
		defer s.closed.Add(1)
		for {
			_ = http.NewResponseController(w).Flush()
			select {
			case <-s.events:
				_, _ = fmt.Fprintf(w, `{"type": "MODIFIED", "object": %s}`+"\n", object())
			case <-r.Context().Done():
				return
			}
		}
	}
}

func startToggleServer(t *testing.T) (*toggleServer, *Client) {
	s := &toggleServer{events: make(chan struct{})}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	client, err := cluster.New(&rest.Config{Host: server.URL}, "")
	require.NoError(t, err)
	client.WatchesFromNow = true
	return s, &Client{Client: client, watches: newWatches(t.Context())}
}

func TestAwaitsShareOneWatchAndLeaveItOpen(t *testing.T) {
	server, client := startToggleServer(t)
	for _, wanted := range []bool{true, false, true} {
		require.NoError(t, Await(t.Context(), client, ConfigMaps, "toggle", func(toggle ConfigMap, _ bool) bool {
			if server.disabled.Swap(wanted) != wanted {
				server.events <- struct{}{}
			}
			return toggle.Disabled() == wanted
		}))
	}
	assert.EqualValues(t, 1, server.opened.Load())
	assert.Zero(t, server.closed.Load())
}

func TestAWatchOutlastsItsCallersAndTellsALateOne(t *testing.T) {
	server, client := startToggleServer(t)
	for range 3 {
		ctx, cancel := context.WithCancel(t.Context())
		changed := cluster.NewSignal()
		cache := Watch[ConfigMap](ctx, client, cluster.Query{Resource: ConfigMaps}, changed.Notify)
		require.True(t, changed.Wait(ctx))
		assert.True(t, cache.Get("", "toggle").Found)
		cancel()
	}
	assert.EqualValues(t, 1, server.opened.Load())
	assert.Zero(t, server.closed.Load())
}
