package webhook

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const secret = "shared with GitHub"

func sign(algorithm func() hash.Hash, key, body string) string {
	mac := hmac.New(algorithm, []byte(key))
	mac.Write([]byte(body))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func payload(action string) string {
	return `{"action": "` + action + `", "workflow_job": {"id": 29679449526, "labels": ["self-hosted", "gpu"]},
		"repository": {"full_name": "acme/app"}, "enterprise": {"slug": "big"}}`
}

func TestDeliveries(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	body := payload("queued")
	queued := Job{ID: 29679449526, Labels: []string{"self-hosted", "gpu"}, Repository: "acme/app", Enterprise: "big"}
	completed := queued
	completed.Completed = true
	padded := func(size int) string { return body + strings.Repeat(" ", size-len(body)) }
	for _, c := range []struct {
		name, event, contentType, body, signature string
		failure                                   error
		status                                    int
		received                                  []Job
	}{
		{name: "queued", body: body, status: 200, received: []Job{queued}},
		{name: "completed", body: payload("completed"), status: 200, received: []Job{completed}},
		{name: "as a form", contentType: form, body: "payload=" + url.QueryEscape(body), status: 200, received: []Job{queued}},
		{name: "JSON that curl calls a form", contentType: form, body: body, status: 200, received: []Job{queued}},
		{name: "in progress", body: payload("in_progress"), status: 200},
		{name: "ping", event: "ping", body: "{}", status: 200},
		{name: "another event", event: "push", body: body, status: 200},
		{name: "no signature", body: body, signature: " ", status: 401},
		{name: "another secret", body: body, signature: "sha256=" + sign(sha256.New, "other", body), status: 401},
		{name: "another body's signature", body: body, signature: "sha256=" + sign(sha256.New, secret, "{}"), status: 401},
		{name: "SHA-1", body: body, signature: "sha1=" + sign(sha1.New, secret, body), status: 401},
		{name: "an unsigned ping", event: "ping", body: "{}", signature: "sha256=", status: 401},
		{name: "the largest body", body: padded(maxBody), status: 200, received: []Job{queued}},
		{name: "a byte more", body: padded(maxBody + 1), status: 413},
		{name: "not JSON", body: "{", status: 400},
		{name: "no job", body: `{"action": "queued", "repository": {"full_name": "acme/app"}}`, status: 400},
		{name: "no repository", body: `{"action": "queued", "workflow_job": {"id": 1}}`, status: 400},
		{name: "the cluster fails", body: body, failure: errors.New("away"), status: 503, received: []Job{queued}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var received []Job
			handler, err := Handler(secret, func(_ context.Context, job Job) (string, error) {
				received = append(received, job)
				return "", c.failure
			}, logr.Discard())
			require.NoError(t, err)
			request := httptest.NewRequest(http.MethodPost, "/any/path", strings.NewReader(c.body))
			response := httptest.NewRecorder()
			request.Header.Set("Content-Type", cmp.Or(c.contentType, "application/json"))
			request.Header.Set("X-GitHub-Event", cmp.Or(c.event, "workflow_job"))
			request.Header.Set("X-Hub-Signature-256", strings.TrimSpace(cmp.Or(c.signature, "sha256="+sign(sha256.New, secret, c.body))))
			handler.ServeHTTP(response, request)
			assert.Equal(t, c.status, response.Code, response.Body)
			assert.Equal(t, c.received, received)
			assert.NotContains(t, response.Body.String(), secret)
		})
	}
}

func TestThereIsNoWebhookWithoutASecret(t *testing.T) {
	for _, blank := range []string{"", " \n"} {
		_, err := Handler(blank, nil, logr.Discard())
		assert.ErrorContains(t, err, "GITHUB_WEBHOOK_SECRET_TOKEN")
	}
}
