package github_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
)

const token = "secret-token"

var (
	repository   = github.Scope{Repository: "acme/app"}
	organization = github.Scope{Organization: "acme"}
	enterprise   = github.Scope{Enterprise: "acme"}
	// epoch is ahead of the real clock, where a pause kept by go-github itself would never end.
	epoch = time.Date(2090, 1, 1, 12, 0, 0, 0, time.UTC)
)

// rig is a client of a fake, both on one clock.
type rig struct {
	*github.Client
	t     *testing.T
	hub   *fakegithub.Server
	pool  *github.Pool
	clock *clocktesting.FakeClock
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	clock := clocktesting.NewFakeClock(epoch)
	hub, err := fakegithub.Start(fakegithub.Options{Token: token, Clock: clock})
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	r := &rig{t: t, hub: hub, clock: clock, pool: github.NewPool(hub.APIURL(), clock)}
	r.Client = r.as(github.Credentials{Token: token})
	return r
}

func (r *rig) as(credentials github.Credentials) *github.Client {
	client, err := r.pool.Client(credentials)
	require.NoError(r.t, err)
	return client
}

// register adds the runners r0, r1 and so on.
func (r *rig) register(scope github.Scope, count int) []fakegithub.Runner {
	for i := range count {
		_, err := r.hub.Register(fakegithub.Runner{Scope: scope, Name: fmt.Sprint("r", i)})
		require.NoError(r.t, err)
	}
	return r.hub.Runners(scope)
}

func (r *rig) list(maxAge time.Duration) github.Listing {
	listing, err := r.Runners(r.t.Context(), repository, maxAge)
	require.NoError(r.t, err)
	return listing
}

func (r *rig) listError() error {
	_, err := r.Runners(r.t.Context(), repository, 0)
	return err
}

func (r *rig) requests(route fakegithub.Route) int { return r.hub.Usage().Requests[route] }

func newApp(t *testing.T) github.Credentials {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	return github.Credentials{AppID: 7, InstallationID: 70, PrivateKey: pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})}
}

// scripted returns a client of a server that answers as the fake never would.
func scripted(t *testing.T, handler http.HandlerFunc) *github.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := github.NewPool(server.URL, clocktesting.NewFakeClock(epoch)).Client(github.Credentials{Token: token})
	require.NoError(t, err)
	return client
}
