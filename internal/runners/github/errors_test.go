package github_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
)

// pauseOf returns how long after now a rate limit ends, or 0 for another error.
func pauseOf(err error, now time.Time) time.Duration {
	if limit, ok := errors.AsType[*github.RateLimitError](err); ok {
		return limit.Until.Sub(now)
	}
	return 0
}

func TestAnswersKeepTheirKind(t *testing.T) {
	reset := fmt.Sprint(epoch.Add(20 * time.Minute).Unix())
	for _, c := range []struct {
		name    string
		status  int
		header  map[string]string
		message string
		kind    error
		pause   time.Duration
	}{
		{name: "bad credentials", status: 401, message: "no such token: " + token, kind: github.ErrBadCredentials},
		{name: "permission", status: 403, header: map[string]string{"X-RateLimit-Remaining": "9", "X-RateLimit-Reset": reset}, kind: github.ErrForbidden},
		{name: "gone", status: 404, kind: github.ErrNotFound},
		{name: "busy, old words", status: 422, message: `Bad request - Runner "r" is still running a job`, kind: github.ErrBusy},
		{name: "busy, no words", status: 422, kind: github.ErrBusy},
		{name: "server error", status: 503, message: strings.Repeat("long ", 1000)},
		{name: "200 is no removal", status: 200},
		{name: "202 is no removal", status: 202},
		{name: "primary 403", status: 403, header: map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}, pause: 20 * time.Minute},
		{name: "primary 429", status: 429, header: map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}, pause: 20 * time.Minute},
		{name: "reset in the past", status: 403, header: map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "5"}, pause: time.Minute},
		{name: "Retry-After comes first", status: 403, header: map[string]string{"Retry-After": "7", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}, pause: 7 * time.Second},
		{name: "absurd Retry-After", status: 429, header: map[string]string{"Retry-After": "99999999999999999999"}, pause: time.Hour},
		{name: "secondary by its message", status: 403, message: "You have exceeded a secondary rate limit.", pause: time.Minute},
		{name: "bare 429", status: 429, pause: time.Minute},
	} {
		t.Run(c.name, func(t *testing.T) {
			err := scripted(t, func(w http.ResponseWriter, _ *http.Request) {
				for name, value := range c.header {
					w.Header().Set(name, value)
				}
				w.WriteHeader(c.status)
				fmt.Fprintf(w, `{"message": %q}`, c.message)
			}).RemoveRunner(t.Context(), repository, 1)

			require.Error(t, err)
			for _, kind := range []error{github.ErrBadCredentials, github.ErrForbidden, github.ErrNotFound, github.ErrBusy} {
				assert.Equal(t, errors.Is(c.kind, kind), errors.Is(err, kind), "%v as %v", err, kind)
			}
			assert.Equal(t, c.pause, pauseOf(err, epoch))
			assert.NotContains(t, err.Error(), token)
			assert.Less(t, len(err.Error()), 400)
		})
	}
}

func TestAnAnswerThatIsNotTheAPIsIsNoEmptyListing(t *testing.T) {
	for _, body := range []string{"", "{}", "<html>Sign in</html>", `{"total_count": 2, "runners": [`} {
		client := scripted(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		_, _, err := client.FindRunner(t.Context(), repository, "r")
		assert.ErrorContains(t, err, "not from GitHub's API", body)
		_, err = client.RegistrationToken(t.Context(), repository)
		assert.ErrorContains(t, err, "not from GitHub's API", body)
	}
}

func TestPagesThatLoopEnd(t *testing.T) {
	_, err := scripted(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", `</runners?page=2>; rel="next"`)
		fmt.Fprint(w, `{"total_count": 1}`)
	}).Runners(t.Context(), repository, 0)
	assert.ErrorContains(t, err, "not from GitHub's API")
}

func TestRedirectsKeepTheMethodAndTheServer(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the token went to another server") }))
	defer elsewhere.Close()
	remove := func(status int, to string) error {
		return scripted(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/renamed" {
				http.Redirect(w, r, to, status)
				return
			}
			assert.Equal(t, "Bearer "+token, r.Header.Get("Authorization"))
			w.WriteHeader(http.StatusNoContent)
		}).RemoveRunner(t.Context(), repository, 1)
	}
	assert.NoError(t, remove(http.StatusTemporaryRedirect, "/renamed"))
	assert.ErrorContains(t, remove(http.StatusMovedPermanently, "/renamed"), "301")
	assert.ErrorContains(t, remove(http.StatusTemporaryRedirect, elsewhere.URL), "307")
}

func TestThePrimaryLimitPausesOneCredentialUntilItsReset(t *testing.T) {
	r := newRig(t)
	r.hub.SetLimits(fakegithub.Limits{PerHour: 2})
	for range 5 {
		r.list(0)
	}
	_, err := r.RegistrationToken(t.Context(), repository)
	require.NoError(t, err, "the 304s were free")

	r.hub.ResetUsage()
	r.clock.Step(time.Hour - time.Second)
	assert.Equal(t, time.Hour, pauseOf(r.listError(), epoch))
	assert.Equal(t, time.Hour, pauseOf(r.RemoveRunner(t.Context(), organization, 1), epoch))
	assert.Zero(t, r.hub.Usage().Total())

	other := github.Credentials{Token: "other"}
	require.NoError(t, r.hub.Accept(other))
	_, err = r.as(other).Runners(t.Context(), repository, 0)
	assert.NoError(t, err)

	r.clock.Step(time.Second)
	assert.NoError(t, r.listError())
}

func TestTheSecondaryLimitIsObeyed(t *testing.T) {
	r := newRig(t)
	r.hub.SetLimits(fakegithub.Limits{PointsPerMinute: 6})
	require.NoError(t, r.RemoveRunner(t.Context(), repository, r.register(repository, 1)[0].ID))
	r.list(0)
	r.clock.Step(20 * time.Second)
	for range 3 {
		assert.Equal(t, time.Minute, pauseOf(r.listError(), epoch))
	}
	assert.Equal(t, 1, r.hub.Usage().Limited)
	r.clock.Step(40 * time.Second)
	assert.NoError(t, r.listError())
}

func TestALimitThatNamesNoEndIsWaitedOutForLongerEachTime(t *testing.T) {
	r := newRig(t)
	for range 2 {
		r.hub.Fail(fakegithub.Failure{Status: http.StatusTooManyRequests, Times: 3})
		for _, want := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute} {
			require.Equal(t, want, pauseOf(r.listError(), r.clock.Now()))
			r.clock.Step(want)
		}
		require.NoError(t, r.listError())
	}
}

func TestALostAnswerIsAnErrorThoughTheRunnerIsGone(t *testing.T) {
	r := newRig(t)
	r.hub.Fail(fakegithub.Failure{Route: fakegithub.DeleteRunner, Applied: true, Times: 1})
	id := r.register(repository, 1)[0].ID
	assert.ErrorContains(t, r.RemoveRunner(t.Context(), repository, id), "reaching GitHub")
	assert.ErrorIs(t, r.RemoveRunner(t.Context(), repository, id), github.ErrNotFound)
}
