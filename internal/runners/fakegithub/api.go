package fakegithub

import (
	"net/http"
	"strconv"

	"github.com/crdlink/crdlink/internal/runners/github"
)

// Route is a kind of API request.
type Route string

// The routes. FindRunner is a listing with the name filter.
const (
	RegistrationToken Route = "registration-token"
	ListRunners       Route = "list-runners"
	FindRunner        Route = "find-runner"
	GetRunner         Route = "get-runner"
	DeleteRunner      Route = "delete-runner"
	ListRuns          Route = "list-runs"
	ListJobs          Route = "list-jobs"
	ListGroups        Route = "list-groups"
	InstallationToken Route = "installation-token"
)

// endpoint answers under the lock. scope is in lower case.
type endpoint func(r *http.Request, scope github.Scope) answer

func (s *Server) routeAPI(mux *http.ServeMux) {
	const repository, organization, enterprise = "repos/{owner}/{repo}", "orgs/{org}", "enterprises/{enterprise}"
	handle := func(method, path string, route Route, serve endpoint) {
		mux.HandleFunc(method+" /api/v3/"+path, func(w http.ResponseWriter, r *http.Request) { s.serveAPI(r, route, serve).write(w) })
	}
	for _, scope := range []string{repository, organization, enterprise} {
		handle("POST", scope+"/actions/runners/registration-token", RegistrationToken, s.registrationToken)
		handle("GET", scope+"/actions/runners", ListRunners, s.listRunners)
		handle("GET", scope+"/actions/runners/{id}", GetRunner, s.getRunner)
		handle("DELETE", scope+"/actions/runners/{id}", DeleteRunner, s.deleteRunner)
	}
	handle("GET", repository+"/actions/runs", ListRuns, s.listRuns)
	handle("GET", repository+"/actions/runs/{id}/jobs", ListJobs, s.listJobs)
	handle("GET", organization+"/actions/runner-groups", ListGroups, s.listGroups)
	handle("POST", "app/installations/{id}/access_tokens", InstallationToken, s.exchange)
}

func (s *Server) serveAPI(r *http.Request, route Route, serve endpoint) answer {
	if route == ListRunners && r.URL.Query().Has("name") {
		route = FindRunner
	}
	scope := github.Scope{Enterprise: r.PathValue("enterprise"), Organization: r.PathValue("org")}
	if owner := r.PathValue("owner"); owner != "" {
		scope.Repository = owner + "/" + r.PathValue("repo")
	}
	scope = scope.Folded()
	s.mu.Lock()
	defer s.unlock()
	s.meter.count(route)
	return s.faults.disturb(route, scope, func() answer {
		if route == InstallationToken {
			return serve(r, scope)
		}
		who, known := s.identify(r)
		if !known {
			return refuse(http.StatusUnauthorized, "Bad credentials")
		}
		return s.meter.limit(who, r.Method, s.now(), func() answer {
			if intercept := s.faults.intercept; intercept != nil {
				s.unlocked(func() { intercept(route) })
			}
			if who.installation != 0 && scope.Enterprise != "" {
				return refuse(http.StatusForbidden, "Resource not accessible by integration")
			}
			return serve(r, scope).conditional(r)
		})
	})
}

// pathID returns 0, which nothing has, for a malformed ID.
func pathID(r *http.Request) int64 {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	return id
}
