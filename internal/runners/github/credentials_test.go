package github_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
)

func TestARegistrationTokenIsReusedWhileHalfAnHourRemains(t *testing.T) {
	r := newRig(t)
	get := func(scope github.Scope) string {
		issued, err := r.RegistrationToken(t.Context(), scope)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, issued.ExpiresAt.Sub(r.clock.Now()), 30*time.Minute)
		assert.NoError(t, r.hub.Connect("host", issued.Value, fakegithub.Runner{Scope: scope, Name: "r"}))
		return issued.Value
	}
	first := get(organization)
	assert.NotEqual(t, first, get(github.Scope{Organization: "other"}))
	assert.NotEqual(t, first, get(enterprise))
	r.clock.Step(30 * time.Minute)
	assert.Equal(t, first, get(organization))
	r.clock.Step(time.Second)
	assert.NotEqual(t, first, get(organization))
}

func TestAnAppRenewsItsTokenEarlyAndWhenItIsRevoked(t *testing.T) {
	r := newRig(t)
	app := newApp(t)
	require.NoError(t, r.hub.Accept(app))
	r.Client = r.as(app)
	r.list(0)
	r.clock.Step(54 * time.Minute)
	r.list(0)
	assert.Equal(t, 1, r.requests(fakegithub.InstallationToken))
	r.clock.Step(2 * time.Minute)
	r.list(0)
	assert.Equal(t, 2, r.requests(fakegithub.InstallationToken))
	assert.Equal(t, 1, r.hub.Usage().Quota, "ETags outlive a token")

	r.hub.Fail(fakegithub.Failure{Route: fakegithub.ListRunners, Status: http.StatusUnauthorized, Times: 1})
	r.list(0)
	assert.Equal(t, 3, r.requests(fakegithub.InstallationToken))

	_, err := r.Runners(t.Context(), enterprise, 0)
	assert.ErrorIs(t, err, github.ErrForbidden)
	r.hub.Revoke(app)
	assert.ErrorIs(t, r.listError(), github.ErrBadCredentials)
}

func TestWrongCredentialsNeverReadAsARunnerThatIsGone(t *testing.T) {
	r := newRig(t)
	app := newApp(t)
	require.NoError(t, r.hub.Accept(app))
	for name, credentials := range map[string]github.Credentials{
		"token":             {Token: "wrong"},
		"token over an App": {Token: "wrong", AppID: app.AppID, InstallationID: app.InstallationID, PrivateKey: app.PrivateKey},
		"key":               newApp(t),
		"App":               {AppID: 8, InstallationID: app.InstallationID, PrivateKey: app.PrivateKey},
		"installation":      {AppID: app.AppID, InstallationID: 71, PrivateKey: app.PrivateKey},
	} {
		err := r.as(credentials).RemoveRunner(t.Context(), repository, 1)
		assert.ErrorIs(t, err, github.ErrBadCredentials, name)
		assert.NotErrorIs(t, err, github.ErrNotFound, name)
	}
}

func TestThePoolChecksCredentialsAndKeepsOneClientForEach(t *testing.T) {
	r := newRig(t)
	assert.Same(t, r.Client, r.as(github.Credentials{Token: token + "\r\n", AppID: 3}))
	assert.NotSame(t, r.Client, r.as(github.Credentials{Token: "other"}))
	for _, bad := range []github.Credentials{{}, {Token: "hush\nhush"}, {AppID: 1}, {AppID: 1, InstallationID: 1, PrivateKey: []byte("hush")}} {
		_, err := r.pool.Client(bad)
		require.ErrorIs(t, err, github.ErrBadCredentials)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestSecretsAreNotPrintable(t *testing.T) {
	credentials := github.Credentials{Token: "hush", PrivateKey: []byte("hush")}
	for _, value := range []any{credentials, &credentials, github.Token{Value: "hush"}} {
		encoded, err := json.Marshal(value)
		require.NoError(t, err)
		assert.NotRegexp(t, "hush|aHVzaA", string(encoded))
		assert.Equal(t, strings.Repeat("[redacted]", 4), fmt.Sprintf("%v%+[1]v%#[1]v%[1]s", value))
	}
}

func TestCredentialsFromSecret(t *testing.T) {
	for _, c := range []struct {
		data    map[string]string
		want    github.Credentials
		problem string
	}{
		{data: map[string]string{"github_token": "\ufefft\r\n", "github_app_id": "ignored"}, want: github.Credentials{Token: "t"}},
		{
			data: map[string]string{"github_token": "", "github_app_id": "1\n", "github_app_installation_id": "2", "github_app_private_key": "pem\n"},
			want: github.Credentials{AppID: 1, InstallationID: 2, PrivateKey: []byte("pem")},
		},
		{data: map[string]string{"token": "hush"}, problem: "no github_token"},
		{data: map[string]string{"github_app_id": "1", "github_app_installation_id": "hush"}, problem: "github_app_installation_id"},
		{data: map[string]string{"github_app_id": "1", "github_app_installation_id": "2"}, problem: "github_app_private_key"},
	} {
		data := map[string][]byte{}
		for key, value := range c.data {
			data[key] = []byte(value)
		}
		got, err := github.CredentialsFromSecret(data)
		assert.Equal(t, c.want, got)
		if c.problem == "" {
			assert.NoError(t, err)
			continue
		}
		require.ErrorIs(t, err, github.ErrBadCredentials)
		assert.ErrorContains(t, err, c.problem)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestBases(t *testing.T) {
	for given, want := range map[[3]string][2]string{
		{}:                                        {"https://api.github.com/", "https://github.com/"},
		{"https://git.test"}:                      {"https://git.test/api/v3/", "https://git.test/"},
		{"https://git.test:8443/api/v3\n"}:        {"https://git.test:8443/api/v3/", "https://git.test:8443/"},
		{"https://api.git.test/"}:                 {"https://api.git.test/", "https://api.git.test/"},
		{"https://eu.api.git.test"}:               {"https://eu.api.git.test/", "https://eu.api.git.test/"},
		{"https://octo.ghe.com"}:                  {"https://api.octo.ghe.com/", "https://octo.ghe.com/"},
		{"https://API.octo.ghe.com/api/v3/"}:      {"https://api.octo.ghe.com/", "https://octo.ghe.com/"},
		{"https://github.com"}:                    {"https://api.github.com/", "https://github.com/"},
		{"https://notghe.com"}:                    {"https://notghe.com/api/v3/", "https://notghe.com/"},
		{"", "http://proxy.test/gh"}:              {"http://proxy.test/gh/", "https://github.com/"},
		{"https://git.test", "", "http://w.test"}: {"https://git.test/api/v3/", "http://w.test/"},
	} {
		api, web, err := github.Bases(given[0], given[1], given[2])
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{api, web})
	}
	for _, given := range [][3]string{{"git.test"}, {"", "ftp://git.test"}, {"", "", "https://me:hush@git.test"}, {"https://git.test?hush"}} {
		_, _, err := github.Bases(given[0], given[1], given[2])
		require.ErrorContains(t, err, "must look like https://HOST")
		assert.NotContains(t, err.Error(), "hush")
	}
}
