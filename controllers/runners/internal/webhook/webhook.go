// Package webhook verifies and decodes GitHub's workflow_job deliveries.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-logr/logr"
	gogithub "github.com/google/go-github/v32/github"
)

// maxBody is some thirty times the size of a workflow_job delivery.
const maxBody = 1 << 20

// Job is the news that a job was queued, or has completed.
type Job struct {
	ID        int64
	Completed bool
	Labels    []string
	// Repository is owner/name. Enterprise is a slug, and may be empty.
	Repository, Enterprise string
}

// Receiver acts on a job. Its answer, or its error, shows in GitHub's list of deliveries.
type Receiver func(context.Context, Job) (answer string, err error)

type handler struct {
	secret  []byte
	receive Receiver
	log     logr.Logger
}

// Handler serves deliveries on any path, and passes on those that are signed with secret.
func Handler(secret string, receive Receiver, log logr.Logger) (http.Handler, error) {
	if strings.TrimSpace(secret) == "" {
		return nil, errors.New("the webhook has no secret, so anyone could scale the runners; set GITHUB_WEBHOOK_SECRET_TOKEN")
	}
	h := handler{[]byte(secret), receive, log}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /", h.serve)
	// For load balancers' health checks.
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	return mux, nil
}

func (h handler) serve(w http.ResponseWriter, r *http.Request) {
	status, answer := h.deliver(w, r)
	if status != http.StatusOK {
		h.log.Info("Refused a delivery", "status", status, "cause", answer, "from", r.RemoteAddr)
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	fmt.Fprintln(w, answer)
}

func (h handler) deliver(w http.ResponseWriter, r *http.Request) (status int, answer string) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, "the body is larger than 1 MiB"
	} else if err != nil {
		return http.StatusBadRequest, "reading the body: " + err.Error()
	}
	// ValidateSignature would take SHA-1 too.
	signature := r.Header.Get("X-Hub-Signature-256")
	if !strings.HasPrefix(signature, "sha256=") || gogithub.ValidateSignature(signature, body, h.secret) != nil {
		return http.StatusUnauthorized, "X-Hub-Signature-256 is missing or wrong; the webhook's secret must equal GITHUB_WEBHOOK_SECRET_TOKEN"
	}
	switch gogithub.WebHookType(r) {
	case "ping":
		return http.StatusOK, "pong"
	case "workflow_job":
	default:
		return http.StatusOK, "ignored: only workflow_job events scale runners"
	}
	job, matters, err := decode(r.Header.Get("Content-Type"), body)
	if err != nil {
		return http.StatusBadRequest, "reading the workflow_job event: " + err.Error()
	} else if !matters {
		return http.StatusOK, "ignored: only queued and completed jobs scale runners"
	}
	// GitHub hangs up after ten seconds and does not try again, so the work goes on without it.
	answer, err = h.receive(context.WithoutCancel(r.Context()), job)
	if err != nil {
		return http.StatusServiceUnavailable, err.Error()
	}
	return http.StatusOK, answer
}

// decode reads either of the two content types that a webhook can be given.
func decode(contentType string, body []byte) (job Job, matters bool, err error) {
	if mediaType, _, _ := mime.ParseMediaType(contentType); mediaType == "application/x-www-form-urlencoded" {
		if form, err := url.ParseQuery(string(body)); err == nil && form.Has("payload") {
			body = []byte(form.Get("payload"))
		}
	}
	var event struct {
		Action string
		Job    struct {
			ID     int64
			Labels []string
		} `json:"workflow_job"`
		Repository struct {
			FullName string `json:"full_name"`
		}
		Enterprise struct{ Slug string }
	}
	switch err := json.Unmarshal(body, &event); {
	case err != nil:
		return Job{}, false, err
	case event.Job.ID <= 0:
		return Job{}, false, errors.New("it has no workflow_job.id")
	case !strings.Contains(event.Repository.FullName, "/"):
		return Job{}, false, errors.New("it has no repository.full_name")
	}
	job = Job{
		ID: event.Job.ID, Completed: event.Action == "completed", Labels: event.Job.Labels,
		Repository: event.Repository.FullName, Enterprise: event.Enterprise.Slug,
	}
	return job, job.Completed || event.Action == "queued", nil
}
