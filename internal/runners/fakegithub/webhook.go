package fakegithub

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/crdlink/crdlink/internal/runners/github"
)

const (
	// requestTimeout is how long GitHub waits for a webhook's answer.
	requestTimeout       = 10 * time.Second
	maxPendingDeliveries = 3 * maxActiveJobs
	// deliveryTimeout is how long a delivery waits for a receiver that is not up. GitHub would not wait at all.
	deliveryTimeout = time.Minute
	deliveryPause   = 200 * time.Millisecond
)

type webhook struct {
	// receiver is guarded by the Server's lock.
	receiver receiver
	pending  chan delivery
}

type receiver struct{ url, secret string }

type delivery struct {
	job     Job
	expires time.Time
}

// SetWebhook sends a signed workflow_job event to a loopback URL whenever a job is queued, starts or ends.
// Events go in order and in the background. An empty URL turns them off.
func (s *Server) SetWebhook(address, secret string) error {
	if address != "" {
		if u, err := url.Parse(address); err != nil || u.Scheme != "http" || !isLoopback(u.Hostname()) {
			return errors.New("the webhook's URL must be on loopback, such as http://127.0.0.1:8000/")
		}
		if secret == "" {
			return errors.New("the webhook needs a secret to sign with")
		}
	}
	s.mu.Lock()
	defer s.unlock()
	s.webhook.receiver = receiver{url: address, secret: secret}
	return nil
}

func (s *Server) receiver() receiver {
	s.mu.Lock()
	defer s.unlock()
	return s.webhook.receiver
}

func (s *Server) announce(job Job) {
	if s.webhook.receiver.url == "" {
		return
	}
	select {
	case s.webhook.pending <- delivery{job: job, expires: time.Now().Add(deliveryTimeout)}:
	default:
		s.Logf("warning: the %s event of job %d is dropped: %d are waiting", job.Status, job.ID, maxPendingDeliveries)
	}
}

func (s *Server) deliverPending(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case d := <-s.webhook.pending:
			if err := s.deliverWithRetries(ctx, d); err != nil && ctx.Err() == nil {
				s.Logf("warning: the %s event of job %d is dropped: %v", d.job.Status, d.job.ID, err)
			}
		}
	}
}

func (s *Server) deliverWithRetries(ctx context.Context, d delivery) error {
	err := errors.New("the webhook was down or too slow for a minute")
	for attempt := 0; time.Now().Before(d.expires); attempt++ {
		err = s.Deliver(ctx, d.job.Status, d.job)
		if _, unreached := errors.AsType[*url.Error](err); !unreached || ctx.Err() != nil {
			return err
		}
		if attempt == 0 {
			s.Logf("the webhook does not answer yet; events wait up to a minute for it")
		}
		select {
		case <-ctx.Done():
		case <-time.After(deliveryPause):
		}
	}
	return err
}

// Deliver sends one event now, whatever the job's real status, so that a test can repeat or reorder events.
// action is github.Queued, github.InProgress or Completed. Any answer but a 2xx is an error.
func (s *Server) Deliver(ctx context.Context, action string, job Job) error {
	to := s.receiver()
	if to.url == "" {
		return errors.New("no webhook is set")
	}
	body, err := json.Marshal(event(action, job))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	signature := hmac.New(sha256.New, []byte(to.secret))
	signature.Write(body)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-GitHub-Event", "workflow_job")
	request.Header.Set("X-GitHub-Delivery", rand.Text())
	request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	response, err := directClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %s", response.Status)
	}
	return nil
}

func event(action string, job Job) object {
	job.Status = action
	if action == github.Queued {
		job.Runner = ""
	}
	owner, name, _ := strings.Cut(job.Repository, "/")
	e := object{
		"action":       action,
		"workflow_job": showJob(job),
		"repository":   object{"name": name, "full_name": job.Repository, "owner": object{"login": owner, "type": "Organization"}},
		"organization": object{"login": owner},
	}
	if job.Enterprise != "" {
		e["enterprise"] = object{"slug": job.Enterprise}
	}
	return e
}
