package cluster

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// throttle honours Retry-After. A short delay passes unseen. After a longer one the caller gets
// the refusal, so that it can say why it waits, and its next request is held until the time has come.
type throttle struct {
	next     http.RoundTripper
	timeouts timeouts

	mu sync.Mutex
	// notBefore is by path, so that one busy API delays no other.
	notBefore map[string]time.Time
}

func (t *throttle) RoundTrip(request *http.Request) (*http.Response, error) {
	lastResend := time.Now().Add(t.timeouts.resend)
	for attempt := 0; ; attempt++ {
		if err := t.await(request); err != nil {
			return nil, err
		}
		response, err := t.next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		delay, asked := retryAfter(response)
		if !asked {
			return response, nil
		}
		delay = max(delay, Backoff(attempt, 20*time.Millisecond, time.Second))
		due := time.Now().Add(min(delay, t.timeouts.maxRetryAfter))
		t.hold(request, due)
		// A cache opens its watch again by itself, and must know meanwhile that it has none.
		if isWatch(request) || due.After(lastResend) || request.Body != nil && request.GetBody == nil {
			return response, nil
		}
		_ = response.Body.Close()
		if request.Body != nil {
			request = request.Clone(request.Context())
			request.Body, err = request.GetBody()
		}
		if err != nil {
			return nil, err
		}
	}
}

func (t *throttle) await(request *http.Request) error {
	t.mu.Lock()
	delay := time.Until(t.notBefore[request.URL.Path])
	t.mu.Unlock()
	if delay > 0 && !Pause(request.Context(), delay) {
		return context.Cause(request.Context())
	}
	return nil
}

func (t *throttle) hold(request *http.Request, until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.notBefore, func(_ string, due time.Time) bool { return time.Now().After(due) })
	if until.After(t.notBefore[request.URL.Path]) {
		t.notBefore[request.URL.Path] = until
	}
}

// retryAfter reports whether a response asks for the request to be sent again, and when.
func retryAfter(response *http.Response) (time.Duration, bool) {
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
		return 0, false
	}
	header := response.Header.Get("Retry-After")
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date), true
	}
	seconds, err := strconv.ParseUint(header, 10, 32)
	if err != nil {
		return 0, false
	}
	// The first read of every new CRD's objects gets this. It passes in milliseconds, but the header cannot say less than a second.
	if seconds == 1 && bytes.Contains(peek(response), []byte("storage is (re)initializing")) {
		return 0, true
	}
	return time.Duration(seconds) * time.Second, true
}

// peek returns the start of a response's body, and leaves it to be read.
func peek(response *http.Response) []byte {
	buffered := bufio.NewReader(response.Body)
	response.Body = struct {
		io.Reader
		io.Closer
	}{buffered, response.Body}
	start, _ := buffered.Peek(512)
	return start
}
