package github

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

const (
	requestTimeout = 30 * time.Second
	maxAnswerBytes = 32 << 20
	firstBackoff   = time.Minute
	// longestPause is the period of the primary limit.
	longestPause = time.Hour
)

var namesALimit = regexp.MustCompile(`(?i)rate.limit|abuse`)

// Rate is a credential's hourly quota.
type Rate struct{ Limit, Remaining int32 }

// limiter sends a credential's requests one at a time, as GitHub advises, and none while a rate limit holds.
type limiter struct {
	next  http.RoundTripper
	clock clock.PassiveClock
	// rate gets that of each answer.
	rate *atomic.Pointer[Rate]

	turn    turn
	until   time.Time
	backoff time.Duration
}

func newLimiter(next http.RoundTripper, clock clock.PassiveClock, rate *atomic.Pointer[Rate]) *limiter {
	return &limiter{next: next, clock: clock, rate: rate, turn: make(turn, 1)}
}

func (l *limiter) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := l.turn.take(request.Context()); err != nil {
		return nil, err
	}
	defer l.turn.release()
	if l.clock.Now().Before(l.until) {
		return nil, &RateLimitError{Until: l.until}
	}
	response, body, err := l.exchange(request)
	if err != nil {
		return nil, err
	}
	if l.observe(response, body) {
		return nil, &RateLimitError{Until: l.until}
	}
	// Given this header, go-github would keep a pause of its own, on the real clock.
	response.Header.Del("X-RateLimit-Reset")
	return response, nil
}

// exchange reads the whole answer, so that the turn and the timeout cover it.
func (l *limiter) exchange(request *http.Request) (*http.Response, []byte, error) {
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	defer cancel()
	response, err := l.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	if err != nil {
		return nil, nil, err
	}
	if len(body) > maxAnswerBytes {
		return nil, nil, fmt.Errorf("the answer is larger than %d MiB", maxAnswerBytes>>20)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, body, nil
}

// observe starts the pause that an answer calls for, and reports whether a limit refused the request.
func (l *limiter) observe(response *http.Response, body []byte) (refused bool) {
	now := l.clock.Now()
	number := func(header string) int64 {
		n, _ := strconv.ParseUint(response.Header.Get(header), 10, 33)
		return int64(n)
	}
	if limit := number("X-RateLimit-Limit"); limit > 0 {
		l.rate.Store(&Rate{Limit: int32(min(limit, math.MaxInt32)), Remaining: int32(min(number("X-RateLimit-Remaining"), math.MaxInt32))})
	}
	retryAfter := time.Duration(number("Retry-After")) * time.Second
	exhausted := response.Header.Get("X-RateLimit-Remaining") == "0"
	reset := time.Unix(number("X-RateLimit-Reset"), 0)
	refused = response.StatusCode == http.StatusTooManyRequests ||
		response.StatusCode == http.StatusForbidden && (exhausted || retryAfter > 0 || namesALimit.Match(body))

	var pause time.Duration
	switch {
	case refused && retryAfter > 0:
		pause = retryAfter
	case exhausted && reset.After(now):
		pause = reset.Sub(now)
	case refused:
		l.backoff = min(max(2*l.backoff, firstBackoff), longestPause)
		pause = l.backoff
	}
	if !refused {
		l.backoff = 0
	}
	l.until = now.Add(min(pause, longestPause))
	return refused
}
