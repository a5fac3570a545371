package fakegithub

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Users' scripts and controllers call these. Add a new route here, and remove none.
func TestNoReleasedRouteVanishes(t *testing.T) {
	routes := []string{
		"GET /api/v3/repos/acme/app/actions/runs",
		"GET /api/v3/repos/acme/app/actions/runs/1/jobs",
		"GET /api/v3/orgs/acme/actions/runner-groups",
		"POST /api/v3/app/installations/1/access_tokens",
		"GET /control/status",
		"POST /control/runners",
		"POST /control/runners/offline",
		"POST /control/groups",
		"POST /control/apps",
		"POST /control/jobs",
		"POST /control/jobs/1/start",
		"POST /control/jobs/1/finish",
		"POST /control/jobs/1/approve",
		"POST /control/registration-tokens/revoke",
		"POST /control/jobs/1/deliver",
	}
	for _, scope := range []string{"repos/acme/app", "orgs/acme", "enterprises/acme"} {
		runners := "/api/v3/" + scope + "/actions/runners"
		routes = append(routes, "GET "+runners, "GET "+runners+"/1", "DELETE "+runners+"/1", "POST "+runners+"/registration-token")
	}

	r := start(t, Options{})
	mux := http.NewServeMux()
	r.routeAPI(mux)
	r.routeControl(mux)
	for _, route := range routes {
		method, path, _ := strings.Cut(route, " ")
		_, pattern := mux.Handler(httptest.NewRequest(method, path, nil))
		assert.NotEmpty(t, pattern, route)
	}
	assert.Equal(t, http.StatusOK, r.request(http.MethodGet, "healthz", "").status)
}
