package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv/poll"
)

var protocols = map[string][]func(*httptest.Server){"HTTP2": nil, "HTTP1": {onlyHTTP1}}

func TestACutWatchResumesQuietly(t *testing.T) {
	t.Parallel()
	cuts := map[string]func(*server, http.ResponseWriter){
		"clean end":        func(*server, http.ResponseWriter) {},
		"stream reset":     func(*server, http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"connection reset": func(s *server, _ http.ResponseWriter) { s.proxy.Cut() },
		"connection close": func(s *server, _ http.ResponseWriter) { s.CloseClientConnections() },
		"half an event":    func(_ *server, w http.ResponseWriter) { fmt.Fprint(w, `{"type": "ADD`) },
		"502 event":        func(_ *server, w http.ResponseWriter) { sendError(w, http.StatusBadGateway) },
		"504 event":        func(_ *server, w http.ResponseWriter) { sendError(w, http.StatusGatewayTimeout) },
		"504 page":         func(_ *server, w http.ResponseWriter) { fmt.Fprint(w, "<html>504 Gateway Time-out</html>") },
		"a proxy's JSON":   func(_ *server, w http.ResponseWriter) { fmt.Fprint(w, `{"message": "upstream timed out"}`) },
	}
	for protocol, options := range protocols {
		for name, cut := range cuts {
			t.Run(protocol+"/"+name, func(t *testing.T) {
				s := newServer(t, options...)
				s.handleWatches(func(w http.ResponseWriter, r *http.Request) {
					s.streamFor(50*time.Millisecond, w, r)
					cut(s, w)
				})
				requireQuietResume(t, s)
			})
		}
	}
	t.Run("GOAWAY", func(t *testing.T) {
		s := newServer(t)
		s.handleWatches(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Connection", "close") // which the HTTP/2 server sends as GOAWAY
			s.streamFor(50*time.Millisecond, w, r)
			s.CloseClientConnections()
		})
		requireQuietResume(t, s)
	})
	t.Run("502 for every other watch", func(t *testing.T) {
		s := newServer(t)
		var watches atomic.Int32
		s.handleWatches(func(w http.ResponseWriter, r *http.Request) {
			if watches.Add(1)%2 == 0 {
				http.Error(w, "no upstream", http.StatusBadGateway)
				return
			}
			s.streamFor(50*time.Millisecond, w, r)
		})
		requireQuietResume(t, s)
	})
}

func requireQuietResume(t *testing.T, s *server) {
	w := startWatcher(t, s.client(longTimeouts))
	w.await("first")
	lists := len(s.seen(false))
	s.awaitWatches(len(s.seen(true)) + 2)
	s.addSecond()
	w.await("second")
	assert.Empty(t, w.errors())
	assert.Len(t, s.seen(false), lists, "lists")
}

func TestAStoppedCacheIsNotWaitedFor(t *testing.T) {
	s := newServer(t)
	ctx, cancel := context.WithTimeout(t.Context(), poll.Timeout)
	defer cancel()
	cache := Watch(ctx, s.client(longTimeouts), Query{Resource: ConfigMaps}, func(Item) (bool, bool) { return true, true }, func() {})
	require.NoError(t, cache.Reach(ctx, ""))
	cache.Stop()
	assert.ErrorIs(t, cache.Reach(ctx, "1000"), ErrSyncing)
}

func TestWatchesThatEndAtOnceMissNothingAndAreNoHotLoop(t *testing.T) {
	s := newServer(t)
	s.handleWatches(func(http.ResponseWriter, *http.Request) {})
	w := startWatcher(t, s.client(longTimeouts))
	w.await("first")
	s.addSecond()
	w.await("second")
	watches := s.awaitWatches(7)
	assert.Greater(t, watches[6].at.Sub(watches[0].at), time.Second)
	assert.Empty(t, w.errors())
}

func TestAnExpiredVersionListsAgainQuietly(t *testing.T) {
	t.Parallel()
	for name, expire := range map[string]func(http.ResponseWriter){
		"as an event":  func(w http.ResponseWriter) { sendError(w, http.StatusGone) },
		"as a refusal": func(w http.ResponseWriter) { refuse(w, http.StatusGone, "", "too old resource version") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			w := startWatcher(t, s.client(longTimeouts))
			w.await("first")
			s.handle(func(w http.ResponseWriter, r *http.Request) bool {
				old := r.URL.Query().Get("resourceVersion") == "1"
				if old {
					s.addSecond()
					expire(w)
				}
				return old
			})
			s.proxy.Cut()
			w.await("second")
			assert.Empty(t, w.errors())
			assert.Len(t, s.seen(true), 3, "the first watch, the expired one, and the one after the list")
		})
	}
}

func TestAListThatIsCutShortIsNotBelieved(t *testing.T) {
	s := newServer(t)
	s.addSecond()
	var lists atomic.Int32
	s.handle(func(w http.ResponseWriter, _ *http.Request) bool {
		if lists.Add(1) > 1 {
			return false
		}
		fmt.Fprintf(w, `{"metadata": {"resourceVersion": "2"}, "items": [%s]`, object("first", 1))
		return true
	})
	w := startWatcher(t, s.client(longTimeouts))
	w.await("first")
	assert.True(t, w.Get("", "second").Found)
}

func TestACertainFailureIsReportedWithoutDelay(t *testing.T) {
	t.Parallel()
	noTimeout := longTimeouts
	noTimeout.reconnect = time.Hour
	for text, fail := range map[string]func(*server){
		"connection refused": func(s *server) { _ = s.Listener.Close() },
		"no longer allowed": func(s *server) {
			s.handleWatches(func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusForbidden, "", "no longer allowed") })
		},
		"Internal Server Error": func(s *server) {
			s.handleWatches(func(w http.ResponseWriter, _ *http.Request) { sendError(w, http.StatusInternalServerError) })
		},
	} {
		t.Run(text, func(t *testing.T) {
			s := newServer(t)
			w := startWatcher(t, s.clientAt(s.Listener.Addr().String(), noTimeout))
			w.await("first")
			fail(s)
			s.CloseClientConnections()
			w.awaitError(text)
		})
	}
}

func TestAnOutageIsReportedAndEndsWithAFreshList(t *testing.T) {
	t.Parallel()
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	// Only the pings and the clock of the outage may end these.
	hanging := shortTimeouts
	hanging.open = time.Hour
	for name, test := range map[string]struct {
		limits timeouts
		begin  func(*server)
		says   string
	}{
		"packets are dropped":   {hanging, func(s *server) { s.proxy.Stall() }, "does not answer"},
		"the handshake hangs":   {hanging, func(s *server) { s.proxy.Stall(); s.proxy.Cut() }, "does not answer"},
		"connections are reset": {shortTimeouts, func(s *server) { s.proxy.Refuse() }, "connection reset"},
		"the new watch hangs":   {shortTimeouts, func(s *server) { s.handleWatches(hang); s.proxy.Cut() }, "does not answer"},
		"a proxy has no upstream": {shortTimeouts, func(s *server) {
			s.handleWatches(func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusBadGateway, "", "no upstream") })
			s.proxy.Cut()
		}, "no upstream"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			w := startWatcher(t, s.client(test.limits))
			w.await("first")
			test.begin(s)
			w.awaitError(test.says)
			poll.Until(t, "the error is announced", func() bool { return w.history()[len(w.history())-1].Err != nil })
			before := len(w.history())
			s.addSecond()
			s.handle(nil)
			s.proxy.Resume()
			w.await("second")
			for _, seen := range w.history()[before:] {
				require.True(t, seen.Err != nil || seen.Found, "the cache was called current before it had caught up")
			}
		})
	}
}

func TestAServerWhoseWatchesStartFromNowIsListedAfterEachCut(t *testing.T) {
	s := newServer(t)
	var watches atomic.Int32
	s.handleWatches(func(w http.ResponseWriter, r *http.Request) {
		if watches.Add(1) == 2 {
			s.addSecond()
		}
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	client := s.client(longTimeouts)
	client.WatchesFromNow = true
	w := startWatcher(t, client)
	w.await("first")
	s.proxy.Cut()
	w.await("second")
	assert.Empty(t, w.errors())
}
