package fakegithub

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/runners/github"
)

func TestDeleteAnswersAsGitHubAndKeepsScopesApart(t *testing.T) {
	r := start(t, Options{})
	r.add(Runner{Scope: repository, Name: "r", Labels: []string{"gpu"}})
	r.add(Runner{Scope: organization, Name: "r"})
	job, err := r.Occupy(repository, "r")
	require.NoError(t, err)
	require.NoError(t, r.SetOnline(repository, "r", false))

	assert.JSONEq(t, `{"id": 1, "name": "r", "os": "Linux", "status": "offline", "busy": true, "labels": [
		{"id": 1, "name": "self-hosted", "type": "read-only"}, {"id": 2, "name": "Linux", "type": "read-only"},
		{"id": 3, "name": "X64", "type": "read-only"}, {"id": 4, "name": "gpu", "type": "custom"}]}`, r.request("GET", runnersPath+"/1", "").body)
	assert.Equal(t, 422, r.request("DELETE", runnersPath+"/1", "").status)
	assert.Equal(t, 404, r.request("DELETE", runnersPath+"/2", "").status)
	assert.Equal(t, 404, r.request("DELETE", "api/v3/enterprises/acme/actions/runners/2", "").status)
	require.NoError(t, r.FinishJob(job.ID))
	assert.Equal(t, 401, r.request("DELETE", runnersPath+"/1", "", "Authorization", "").status)
	assert.Equal(t, 204, r.request("DELETE", runnersPath+"/1", "").status)
	assert.Equal(t, 404, r.request("GET", runnersPath+"/1", "").status)
	assert.Len(t, r.Runners(organization), 1)
}

func TestPages(t *testing.T) {
	r := start(t, Options{})
	for i := range 130 {
		r.add(Runner{Scope: repository, Name: fmt.Sprint("r", i)})
	}
	for query, want := range map[string]struct {
		count int
		next  bool
	}{
		"": {30, true}, "per_page=500": {100, true}, "per_page=100&page=2": {30, false}, "page=9": {0, false},
		"page=-1&per_page=x": {30, true}, "name=r7": {1, false},
	} {
		page := r.request("GET", runnersPath+"?"+query, "")
		assert.Equal(t, want.count, strings.Count(page.body, `"busy"`), query)
		assert.Equal(t, want.next, strings.Contains(page.header.Get("Link"), `page=2`) && strings.Contains(page.header.Get("Link"), `rel="next"`), query)
	}
}

func TestAFilteredListingOfRunsStopsAtAThousand(t *testing.T) {
	r := start(t, Options{})
	_, err := r.QueueCopies(Job{Repository: "acme/app"}, 1001)
	require.NoError(t, err)
	const lastPage = "api/v3/repos/acme/app/actions/runs?per_page=100&page=11"
	assert.JSONEq(t, `{"total_count": 1001, "workflow_runs": []}`, r.request("GET", lastPage+"&status=queued", "").body)
	assert.JSONEq(t, `{"total_count": 1001, "workflow_runs": [{"id": 1, "status": "queued"}]}`, r.request("GET", lastPage, "").body)
}

func TestThePrimaryLimitAndItsHeaders(t *testing.T) {
	r := start(t, Options{})
	assert.Empty(t, r.request("GET", runnersPath, "").header.Get("X-RateLimit-Limit"))
	r.SetLimits(Limits{PerHour: 2})
	etag := r.request("GET", runnersPath, "").header.Get("ETag")
	unchanged := r.request("GET", runnersPath, "", "If-None-Match", etag)
	assert.Equal(t, 304, unchanged.status)
	assert.Equal(t, "1", unchanged.header.Get("X-RateLimit-Remaining"))

	r.request("GET", runnersPath, "")
	refused := r.request("GET", runnersPath, "")
	assert.Equal(t, 403, refused.status)
	for name, want := range map[string]string{"Limit": "2", "Remaining": "0", "Used": "2", "Resource": "core", "Reset": fmt.Sprint(epoch.Unix() + 3600)} {
		assert.Equal(t, want, refused.header.Get("X-RateLimit-"+name), name)
	}
	r.clock.Step(time.Hour)
	assert.Equal(t, 200, r.request("GET", runnersPath, "").status)
}

func TestTheLimitOnRequestsInFlight(t *testing.T) {
	r := start(t, Options{Limits: Limits{Concurrent: 1}})
	second := make(chan response, 1)
	r.Intercept(func(Route) {
		r.Intercept(nil)
		second <- r.request("GET", runnersPath, "")
	})
	assert.Equal(t, 200, r.request("GET", runnersPath, "").status)
	assert.Contains(t, (<-second).body, "secondary rate limit")
	assert.Equal(t, 200, r.request("GET", runnersPath, "").status)
}

func TestAnAppsProofIsVerifiedAndItsTokenExpires(t *testing.T) {
	r := start(t, Options{})
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	require.Equal(t, 204, r.request("POST", "control/apps", fmt.Sprintf(`{"appID": 1, "installationID": 2, "privateKey": %q}`, text)).status)
	exchange := func(method jwt.SigningMethod, issued, expires time.Duration) response {
		proof, err := jwt.NewWithClaims(method, jwt.MapClaims{"iss": "1", "iat": epoch.Add(issued).Unix(), "exp": epoch.Add(expires).Unix()}).SignedString(key)
		require.NoError(t, err)
		return r.request("POST", "api/v3/app/installations/2/access_tokens", "", "Authorization", "Bearer "+proof)
	}
	assert.Equal(t, 401, exchange(jwt.SigningMethodRS512, -time.Minute, time.Minute).status)
	assert.Equal(t, 401, exchange(jwt.SigningMethodRS256, -time.Minute, -time.Second).status)
	assert.Equal(t, 401, exchange(jwt.SigningMethodRS256, time.Minute, 2*time.Minute).status)
	assert.Equal(t, 401, exchange(jwt.SigningMethodRS256, -time.Minute, 11*time.Minute).status)

	issued := exchange(jwt.SigningMethodRS256, -time.Minute, 10*time.Minute)
	require.Equal(t, 201, issued.status)
	token := r.tokenIn(issued)
	assert.Equal(t, 200, r.request("GET", runnersPath, "", "Authorization", "token "+token).status)
	assert.Equal(t, 401, r.request("GET", runnersPath, "", "Authorization", "token "+r.registrationToken()).status)
	r.clock.Step(time.Hour)
	assert.Equal(t, 401, r.request("GET", runnersPath, "", "Authorization", "token "+token).status)
}

func TestAFrozenListingIsStaleUntilItThaws(t *testing.T) {
	r := start(t, Options{})
	thaw := r.FreezeListing(repository)
	r.add(Runner{Scope: repository, Name: "late"})
	assert.NotContains(t, r.request("GET", runnersPath, "").body, "late")
	assert.Contains(t, r.request("GET", runnersPath+"?name=late", "").body, "late")
	thaw()
	assert.Contains(t, r.request("GET", runnersPath, "").body, "late")
	assert.Equal(t, map[Route]int{ListRunners: 2, FindRunner: 1}, r.Usage().Requests)
}

func TestAFailureMeetsOnlyItsRequests(t *testing.T) {
	r := start(t, Options{})
	r.Fail(Failure{Scope: github.Scope{Organization: "ACME"}, Status: http.StatusNotFound})
	r.Fail(Failure{Route: DeleteRunner, Status: http.StatusBadGateway})
	for range 3 {
		assert.Equal(t, 404, r.request("GET", "api/v3/orgs/acme/actions/runners", "").status)
		assert.Equal(t, 200, r.request("GET", runnersPath, "").status)
	}
	r.ClearFailures()
	assert.Equal(t, 200, r.request("GET", "api/v3/orgs/acme/actions/runners", "").status)
}

func TestTheControlEndpointsPlayAJob(t *testing.T) {
	r := start(t, Options{})
	const runner = `{"scope": {"repository": "acme/app"}, "name": "r"}`
	for _, step := range []struct {
		path, body string
		status     int
	}{
		{"runners", runner, 201},
		{"runners", `{"name": "r"}`, 422},
		{"runners", `{"title": "r"}`, 400},
		{"runners", `{"name": "` + strings.Repeat("r", maxControlBytes) + `"}`, 400},
		{"jobs", `{"repository": "acme/app"}`, 201},
		{"jobs", `{"repository": "acme/app", "count": 10000}`, 422},
		{"jobs/2/start", runner, 204},
		{"jobs/2/start", runner, 422},
		{"runners/offline", runner, 204},
		{"jobs/2/finish", "", 204},
		{"jobs/2/finish", "", 422},
		{"jobs/9/deliver", "", 404},
		{"groups", `{"organization": "acme", "name": "gpu"}`, 204},
	} {
		answer := r.request("POST", "control/"+step.path, step.body)
		assert.Equal(t, step.status, answer.status, "%s: %s", step.path, answer.body)
	}
	assert.Equal(t, []Runner{{Scope: repository, Name: "r", ID: 1}}, r.Runners(repository))
	assert.True(t, r.logged("job 2 finished on r: success"))
}

func TestControlNeedsTheTokenAndNoBrowser(t *testing.T) {
	r := start(t, Options{})
	require.NoError(t, r.Accept(github.Credentials{Token: "api-only"}))
	for header, want := range map[[2]string]int{
		{"Authorization", ""}: 401, {"Authorization", "Bearer api-only"}: 401, {"Origin", "null"}: 403, {"Host", "page.invalid"}: 403,
	} {
		assert.Equal(t, want, r.request("POST", "control/jobs", `{"repository": "acme/app"}`, header[:]...).status, header)
	}
	assert.Empty(t, r.Jobs())
	assert.Equal(t, 200, r.request("GET", "healthz", "", "Authorization", "").status)
}

func TestOnlyLoopbackAddressesPass(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:80": "127.0.0.1:80", "[::1]:80": "[::1]:80", "LocalHost:80": "127.0.0.1:80",
		":80": "", "0.0.0.0:80": "", "[::]:80": "", "192.0.2.1:80": "", "localhost.invalid:80": "", "127.0.0.1": "",
	} {
		got, err := loopbackAddress(address)
		assert.Equal(t, want, got, address)
		assert.Equal(t, want == "", err != nil, address)
	}
}
