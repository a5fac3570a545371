package fakegithub

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/crdlink/crdlink/internal/runners/github"
)

const maxControlBytes = 64 << 10

// Status is all that a fake holds.
type Status struct {
	Runners []Runner `json:"runners"`
	Jobs    []Job    `json:"jobs"`
	// LostJobs counts those of Jobs that are lost.
	LostJobs int   `json:"lostJobs"`
	Usage    Usage `json:"usage"`
}

type queueRequest struct {
	Job
	Count int `json:"count"`
}

type runnerRequest struct {
	Scope github.Scope `json:"scope"`
	Name  string       `json:"name"`
}

type appRequest struct {
	AppID          int64  `json:"appID"`
	InstallationID int64  `json:"installationID"`
	PrivateKey     string `json:"privateKey"`
}

type deliveryRequest struct {
	Action string `json:"action"`
}

// routeControl adds what stands in for the runners' private protocol and for people who push code.
func (s *Server) routeControl(mux *http.ServeMux) {
	handle := func(method, path string, serve func(*http.Request) answer) {
		mux.HandleFunc(method+" /control/"+path, func(w http.ResponseWriter, r *http.Request) {
			if digest(bearer(r)) != digest(s.options.Token) {
				refuse(http.StatusUnauthorized, "Bad credentials: send the token that the fake was started with").write(w)
				return
			}
			r.Body = http.MaxBytesReader(w, r.Body, maxControlBytes)
			serve(r).write(w)
		})
	}
	handle("GET", "status", func(*http.Request) answer { return reply(http.StatusOK, s.status()) })
	handle("POST", "runners", given(func(_ *http.Request, runner Runner) answer { return created(s.Register(runner)) }))
	handle("POST", "runners/offline", given(func(_ *http.Request, in runnerRequest) answer { return done(s.SetOnline(in.Scope, in.Name, false)) }))
	handle("POST", "registration-tokens/revoke", func(*http.Request) answer {
		s.RevokeRegistrationTokens()
		return done(nil)
	})
	handle("POST", "groups", given(func(_ *http.Request, group Group) answer { return done(s.SetGroup(group)) }))
	handle("POST", "apps", given(func(_ *http.Request, in appRequest) answer {
		return done(s.Accept(github.Credentials{AppID: in.AppID, InstallationID: in.InstallationID, PrivateKey: []byte(in.PrivateKey)}))
	}))
	handle("POST", "jobs", given(func(_ *http.Request, in queueRequest) answer {
		return created(s.QueueCopies(in.Job, cmp.Or(in.Count, 1)))
	}))
	handle("POST", "jobs/{id}/start", given(func(r *http.Request, in runnerRequest) answer { return done(s.StartJob(pathID(r), in.Scope, in.Name)) }))
	handle("POST", "jobs/{id}/approve", func(r *http.Request) answer { return done(s.Approve(pathID(r))) })
	handle("POST", "jobs/{id}/finish", func(r *http.Request) answer { return done(s.FinishJob(pathID(r))) })
	handle("POST", "jobs/{id}/deliver", given(func(r *http.Request, in deliveryRequest) answer {
		for _, job := range s.Jobs() {
			if job.ID == pathID(r) {
				return done(s.Deliver(r.Context(), cmp.Or(in.Action, job.Status), job))
			}
		}
		return notFound
	}))
}

func (s *Server) status() Status {
	status := Status{Usage: s.Usage()}
	s.mu.Lock()
	defer s.unlock()
	status.Runners = copies(s.state.Runners, func(*Runner) bool { return true })
	status.Jobs = copies(s.state.Jobs, func(*Job) bool { return true })
	for _, job := range status.Jobs {
		if job.Lost {
			status.LostJobs++
		}
	}
	return status
}

// given decodes a request's body for serve. No body is the zero value.
func given[T any](serve func(*http.Request, T) answer) func(*http.Request) answer {
	return func(r *http.Request) answer {
		var in T
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil && !errors.Is(err, io.EOF) {
			return refuse(http.StatusBadRequest, fmt.Sprintf("reading the body, which is JSON of at most %d KiB: %v", maxControlBytes>>10, err))
		}
		return serve(r, in)
	}
}

func created[T any](result T, err error) answer {
	if err != nil {
		return done(err)
	}
	return reply(http.StatusCreated, result)
}

func done(err error) answer {
	if err != nil {
		return refuse(http.StatusUnprocessableEntity, err.Error())
	}
	return answer{status: http.StatusNoContent}
}
