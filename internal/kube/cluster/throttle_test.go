package cluster

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func (s *server) refuseOnce(code int, retryAfter, message string) {
	var refused atomic.Bool
	s.handle(func(w http.ResponseWriter, _ *http.Request) bool {
		first := refused.CompareAndSwap(false, true)
		if first {
			refuse(w, code, retryAfter, message)
		}
		return first
	})
}

func TestEveryRequestIsSentAgainAfterRetryAfter(t *testing.T) {
	s := newServer(t)
	ctx := t.Context()
	verbs := map[string]func(*Client, string) error{
		"list": func(c *Client, namespace string) error {
			_, err := c.List(ctx, Query{Resource: ConfigMaps, Namespace: namespace}, func(Item) {})
			return err
		},
		"watch": func(c *Client, namespace string) error {
			keep := func(Item) (bool, bool) { return true, true }
			return Watch(ctx, c, Query{Resource: ConfigMaps, Namespace: namespace}, keep, func() {}).Reach(ctx, "")
		},
		"discovery": func(c *Client, group string) error { return c.GetPath(ctx, APIPath(group, "v1"), nil) },
		"apply": func(c *Client, namespace string) error {
			return c.Apply(ctx, ConfigMaps, namespace, "a", []byte(`{"data": {}}`), nil)
		},
		"delete": func(c *Client, namespace string) error { return c.Delete(ctx, ConfigMaps, namespace, "a", nil) },
	}
	var refused sync.Map
	s.handle(func(w http.ResponseWriter, r *http.Request) bool {
		if contains(r, "watch-") && !isWatch(r) {
			return false
		}
		if r.Method != http.MethodGet {
			assert.Positive(t, r.ContentLength, "the body of %s", r.URL.Path)
		}
		at, again := refused.LoadOrStore(r.URL.Path, time.Now())
		switch {
		case again:
			assert.GreaterOrEqual(t, time.Since(at.(time.Time)), time.Second, r.URL.Path)
		case contains(r, "-429"):
			refuse(w, http.StatusTooManyRequests, "1", "busy")
		case contains(r, "-503"):
			refuse(w, http.StatusServiceUnavailable, "1", "starting")
		default:
			refuse(w, http.StatusServiceUnavailable, time.Now().Add(2*time.Second).UTC().Format(http.TimeFormat), "starting")
		}
		return !again
	})
	client := s.client(longTimeouts)
	var requests sync.WaitGroup
	for verb, send := range verbs {
		for _, refusal := range []string{"-429", "-503", "-date"} {
			requests.Go(func() { assert.NoError(t, send(client, verb+refusal), verb+refusal) })
		}
	}
	requests.Wait()
}

func contains(r *http.Request, text string) bool { return strings.Contains(r.URL.Path, text) }

func TestALongRetryAfterIsReportedAndBounded(t *testing.T) {
	s := newServer(t)
	s.refuseOnce(http.StatusTooManyRequests, "86400", "busy")
	limits := longTimeouts
	limits.resend, limits.maxRetryAfter = shortTimeouts.resend, shortTimeouts.maxRetryAfter
	client := s.client(limits)
	assert.True(t, apierrors.IsTooManyRequests(client.GetPath(t.Context(), "/apis", nil)))
	require.NoError(t, client.GetPath(t.Context(), "/apis", nil))
	requests := s.seen(false)
	assert.GreaterOrEqual(t, requests[1].at.Sub(requests[0].at), shortTimeouts.maxRetryAfter)
}

func TestRetryAfterHoldsOnlyItsOwnPath(t *testing.T) {
	s := newServer(t)
	s.refuseOnce(http.StatusServiceUnavailable, "3600", "down")
	limits := longTimeouts
	limits.maxRetryAfter = time.Hour
	client := s.client(limits)
	require.Error(t, client.GetPath(t.Context(), "/apis/down", nil))
	require.NoError(t, client.GetPath(t.Context(), "/apis/up", nil))

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, client.GetPath(ctx, "/apis/down", nil), context.DeadlineExceeded)
	assert.Len(t, s.seen(false), 2)
}

func TestARefusalWithoutRetryAfterIsTheCallersToRepeat(t *testing.T) {
	s := newServer(t)
	s.refuseOnce(http.StatusServiceUnavailable, "", "down")
	assert.ErrorContains(t, s.client(longTimeouts).GetPath(t.Context(), "/apis", nil), "down")
}

func TestAThrottledWatchSaysWhy(t *testing.T) {
	s := newServer(t)
	w := startWatcher(t, s.client(shortTimeouts))
	w.await("first")
	s.handleWatches(func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusTooManyRequests, "5", "busy") })
	s.proxy.Cut()
	w.awaitError("busy")
}

func TestANewKindsStorageIsNotAwaitedForAWholeSecond(t *testing.T) {
	t.Parallel()
	for header, want := range map[string]time.Duration{"1": 0, "4": 4 * time.Second} {
		recorder := httptest.NewRecorder()
		refuse(recorder, http.StatusTooManyRequests, header, "storage is (re)initializing")
		sent := recorder.Body.String()
		response := recorder.Result()
		delay, asked := retryAfter(response)
		assert.True(t, asked)
		assert.Equal(t, want, delay)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))
		assert.Equal(t, sent, string(body))
	}
}
