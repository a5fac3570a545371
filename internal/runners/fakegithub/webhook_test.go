package fakegithub

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	gogithub "github.com/google/go-github/v32/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

func TestEventsAreSignedAndWaitInOrderForTheReceiver(t *testing.T) {
	var up atomic.Bool
	bodies := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			panic(http.ErrAbortHandler)
		}
		body, _ := io.ReadAll(r.Body)
		assert.NoError(t, gogithub.ValidateSignature(r.Header.Get("X-Hub-Signature-256"), body, []byte("hush")))
		assert.Equal(t, "workflow_job", r.Header.Get("X-GitHub-Event"))
		bodies <- string(body)
	}))
	defer receiver.Close()
	r := start(t, Options{WebhookURL: receiver.URL, WebhookSecret: "hush"})
	r.add(Runner{Scope: repository, Name: "r"})
	job := r.enqueue(0, "self-hosted")
	testenv.Until(t, "a failed delivery", func() bool { return r.logged("the webhook does not answer yet; events wait up to a minute for it") })
	r.Dispatch()
	require.NoError(t, r.FinishJob(job.ID))
	assert.Equal(t, 200, r.request("GET", runnersPath, "").status)

	up.Store(true)
	testenv.Until(t, "three deliveries", func() bool { return len(bodies) == 3 })
	queued := <-bodies
	assert.JSONEq(t, `{"action": "queued", "organization": {"login": "acme"},
		"repository": {"name": "app", "full_name": "acme/app", "owner": {"login": "acme", "type": "Organization"}},
		"workflow_job": {"id": 2, "run_id": 2, "status": "queued", "conclusion": null, "labels": ["self-hosted"], "runner_name": null}}`, queued)
	assert.Contains(t, <-bodies, `"action":"in_progress"`)
	assert.Contains(t, <-bodies, `"conclusion":"success"`)

	require.Equal(t, 204, r.request("POST", "control/jobs/2/deliver", `{"action": "queued"}`).status)
	assert.Equal(t, queued, <-bodies)
}

func TestARefusedEventIsReportedAndDropped(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer receiver.Close()
	r := start(t, Options{WebhookURL: receiver.URL, WebhookSecret: "wrong"})
	r.enqueue(0)
	r.enqueue(0)
	testenv.Until(t, "the second refusal", func() bool {
		return r.logged("warning: the queued event of job 2 is dropped: the webhook answered 401 Unauthorized")
	})
	assert.ErrorContains(t, r.SetWebhook(receiver.URL, ""), "needs a secret")
	assert.ErrorContains(t, r.SetWebhook("http:///no-host", "hush"), "must be on loopback")
}
