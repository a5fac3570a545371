package github

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	gogithub "github.com/google/go-github/v32/github"
)

// The refusals that callers tell apart, with errors.Is. Any other error, but for a *RateLimitError, may pass by itself.
var (
	ErrBusy           = errors.New("the runner is running a job")
	ErrNotFound       = errors.New("not found, or not visible to these credentials")
	ErrBadCredentials = errors.New("bad GitHub credentials")
	ErrForbidden      = errors.New("the GitHub credentials lack a permission")
)

// RateLimitError says that a credential may make no request before Until.
type RateLimitError struct{ Until time.Time }

func (e *RateLimitError) Error() string {
	return "GitHub's rate limit holds until " + e.Until.UTC().Format(time.RFC3339)
}

// refusal is an answer of GitHub's that is neither a success nor a rate limit.
type refusal struct {
	status  int
	message string
	// kind is one of the exported errors, or nil.
	kind error
}

func (r *refusal) Error() string {
	answer := fmt.Sprintf("GitHub answered %d %.200s", r.status, r.message)
	if r.kind == nil {
		return answer
	}
	return fmt.Sprintf("%v (%s)", r.kind, answer)
}

func (r *refusal) Unwrap() error { return r.kind }

// classify goes by status, since GitHub has changed its messages before.
func classify(err error, response *gogithub.Response, secret string) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if limit, ok := errors.AsType[*RateLimitError](err); ok {
			return limit
		}
		return fmt.Errorf("reaching GitHub: %w", failed.Err)
	}
	if response == nil {
		return err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return fmt.Errorf("%w: %w", errNotTheAPI, err)
	}
	r := &refusal{status: response.StatusCode, message: http.StatusText(response.StatusCode)}
	if answer, ok := errors.AsType[*gogithub.ErrorResponse](err); ok && answer.Message != "" {
		// A proxy may quote the request, and this text ends up in conditions.
		r.message = strings.ReplaceAll(answer.Message, secret, redacted)
	}
	switch {
	case r.status == http.StatusUnauthorized:
		r.kind = ErrBadCredentials
	case r.status == http.StatusForbidden:
		r.kind = ErrForbidden
	case r.status == http.StatusNotFound:
		r.kind = ErrNotFound
	case r.status == http.StatusUnprocessableEntity && response.Request.Method == http.MethodDelete:
		r.kind = ErrBusy
	}
	return r
}

// errNotTheAPI keeps a login page or an empty answer from passing for "no runners" or "removed".
var errNotTheAPI = errors.New("the answer is not from GitHub's API; check the API's URL and any proxy")
