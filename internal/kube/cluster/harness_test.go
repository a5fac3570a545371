package cluster

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/testenv/netfault"
	"github.com/crdlink/crdlink/internal/testenv/poll"
)

// These tests wait on timers and hardly compute, so they need not take turns at the cores.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16")
	os.Exit(m.Run())
}

var (
	// shortTimeouts is for tests that wait for a timeout to pass.
	shortTimeouts = timeouts{
		pingAfter: 100 * time.Millisecond, ping: 500 * time.Millisecond, probeEvery: 100 * time.Millisecond, reconnect: 200 * time.Millisecond,
		open: 500 * time.Millisecond, resend: 100 * time.Millisecond, maxRetryAfter: 500 * time.Millisecond,
	}
	// longTimeouts is for tests in which none may pass, however busy the machine is.
	longTimeouts = timeouts{
		pingAfter: 50 * time.Millisecond, ping: time.Minute, probeEvery: time.Hour, reconnect: time.Minute,
		open: time.Minute, resend: time.Minute, maxRetryAfter: time.Minute,
	}
)

// server serves a growing list of ConfigMaps behind a proxy. The nth of them has resource version n.
type server struct {
	*httptest.Server
	t     *testing.T
	proxy *netfault.Proxy

	mu       sync.Mutex
	names    []string
	added    chan struct{}
	requests []request
	// intercept, if set, sees each request first, and reports whether it has answered it.
	intercept func(http.ResponseWriter, *http.Request) bool
}

type request struct {
	at    time.Time
	watch bool
}

func newServer(t *testing.T, options ...func(*httptest.Server)) *server {
	t.Parallel()
	s := &server{t: t, names: []string{"first"}, added: make(chan struct{})}
	s.Server = httptest.NewUnstartedServer(s)
	s.EnableHTTP2 = true
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	for _, option := range options {
		option(s.Server)
	}
	s.StartTLS()
	t.Cleanup(s.Close)
	s.proxy = netfault.NewProxy(t, s.Listener.Addr().String())
	return s
}

func onlyHTTP1(s *httptest.Server) { s.EnableHTTP2 = false }

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	s.mu.Lock()
	s.requests = append(s.requests, request{time.Now(), isWatch(r)})
	intercept, names := s.intercept, s.names
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case intercept != nil && intercept(w, r):
	case isWatch(r):
		s.stream(r.Context(), w, r)
	default:
		items := make([]string, len(names))
		for i, name := range names {
			items[i] = object(name, i+1)
		}
		fmt.Fprintf(w, `{"metadata": {"resourceVersion": "%d"}, "items": [%s]}`, len(names), strings.Join(items, ","))
	}
}

// stream sends the events that a watch asks for, until ctx ends.
func (s *server) stream(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	sent, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	for {
		s.mu.Lock()
		names, added := s.names, s.added
		s.mu.Unlock()
		for ; sent < len(names); sent++ {
			fmt.Fprintf(w, `{"type": "ADDED", "object": %s}`, object(names[sent], sent+1))
		}
		w.(http.Flusher).Flush()
		select {
		case <-added:
		case <-ctx.Done():
			return
		}
	}
}

func (s *server) streamFor(duration time.Duration, w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), duration)
	defer cancel()
	s.stream(ctx, w, r)
}

func object(name string, version int) string {
	return fmt.Sprintf(`{"metadata": {"name": %q, "resourceVersion": "%d"}}`, name, version)
}

func status(code int, message string) string {
	body, _ := json.Marshal(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(code), Message: message,
	})
	return string(body)
}

func refuse(w http.ResponseWriter, code int, retryAfter, message string) {
	w.Header().Set("Retry-After", retryAfter)
	w.WriteHeader(code)
	fmt.Fprint(w, status(code, message))
}

func sendError(w http.ResponseWriter, code int) {
	fmt.Fprintf(w, `{"type": "ERROR", "object": %s}`, status(code, http.StatusText(code)))
}

func (s *server) addSecond() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names = append(s.names, "second")
	close(s.added)
	s.added = make(chan struct{})
}

func (s *server) handle(intercept func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

func (s *server) handleWatches(handle http.HandlerFunc) {
	s.handle(func(w http.ResponseWriter, r *http.Request) bool {
		if isWatch(r) {
			handle(w, r)
		}
		return isWatch(r)
	})
}

// seen returns the watches so far, or the other requests.
func (s *server) seen(watches bool) []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r request) bool { return r.watch != watches })
}

func (s *server) awaitWatches(n int) []request {
	s.t.Helper()
	poll.Until(s.t, fmt.Sprint(n, " watches were asked for"), func() bool { return len(s.seen(true)) >= n })
	return s.seen(true)
}

func (s *server) authority() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}

func (s *server) client(limits timeouts) *Client { return s.clientAt(s.proxy.Address, limits) }

func (s *server) clientAt(address string, limits timeouts) *Client {
	client, err := newClient(&rest.Config{Host: "https://" + address, TLSClientConfig: rest.TLSClientConfig{CAData: s.authority()}}, "", limits)
	require.NoError(s.t, err)
	return client
}

// watcher is a cache of a server, with each lookup of "second" that it has announced.
type watcher struct {
	*Cache[string]
	t *testing.T

	mu        sync.Mutex
	announced []Lookup[string]
}

func startWatcher(t *testing.T, client *Client) *watcher {
	w := &watcher{t: t}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Cache = Watch(t.Context(), client, Query{Resource: ConfigMaps}, func(item Item) (string, bool) { return item.Name, !item.Gone }, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.announced = append(w.announced, w.Get("", "second"))
	})
	return w
}

func (w *watcher) history() []Lookup[string] {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.announced
}

func (w *watcher) errors() (errs []error) {
	for _, seen := range w.history() {
		if seen.Err != nil {
			errs = append(errs, seen.Err)
		}
	}
	return errs
}

func (w *watcher) await(name string) {
	w.t.Helper()
	poll.Until(w.t, "the cache is current and has "+name, func() bool {
		seen := w.Get("", name)
		return seen.Found && seen.Err == nil
	})
}

func (w *watcher) awaitError(text string) {
	w.t.Helper()
	poll.Until(w.t, "the cache says "+text, func() bool { return strings.Contains(fmt.Sprint(w.Get("", "").Err), text) })
}
