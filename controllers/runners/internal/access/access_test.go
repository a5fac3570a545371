package access_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/access"
	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

func secretNamed(name string) *v1alpha1.CredentialsSource {
	return &v1alpha1.CredentialsSource{SecretRef: v1alpha1.SecretReference{Name: name}}
}

func startHub(t *testing.T) (*fakegithub.Server, *github.Pool, *clocktesting.FakeClock) {
	clock := clocktesting.NewFakeClock(time.Now())
	hub, err := fakegithub.Start(fakegithub.Options{Token: "own", Clock: clock})
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	return hub, github.NewPool(hub.APIURL(), clock), clock
}

func TestASecretsCredentialsThroughItsLife(t *testing.T) {
	ctx := t.Context()
	config := testenv.Sandbox(t, sandbox.Options{Bare: true}).Config
	kube, err := client.New(config, client.Options{})
	require.NoError(t, err)
	_, pool, clock := startHub(t)
	a := access.New(pool, github.Credentials{Token: "own"}, kube, clock)
	uses := func(token string, from *v1alpha1.CredentialsSource) {
		t.Helper()
		want, err := pool.Client(github.Credentials{Token: token})
		require.NoError(t, err)
		got, err := a.Client(ctx, "default", from)
		require.NoError(t, err)
		assert.Same(t, want, got)
	}
	fails := func(reason, namespace, name string) {
		t.Helper()
		_, err := a.Client(ctx, namespace, secretNamed(name))
		require.ErrorContains(t, err, "Secret "+namespace+"/"+name)
		assert.Equal(t, reason, access.Reason(err))
	}
	uses("own", nil)
	uses("own", secretNamed(""))
	fails("MissingCredentials", "default", "team")
	fails("MissingCredentials", "default", "../team")

	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "team"}}
	require.NoError(t, kube.Create(ctx, secret))
	fails("BadCredentials", "default", "team")
	setToken := func(token string) {
		secret.Data = map[string][]byte{"github_token": []byte(token)}
		require.NoError(t, kube.Update(ctx, secret))
	}
	setToken("first")
	uses("first", secretNamed("team"))
	fails("MissingCredentials", "kube-system", "team")
	setToken("second")
	uses("first", secretNamed("team"))
	clock.Step(10 * time.Second)
	uses("second", secretNamed("team"))

	unprivileged := rest.CopyConfig(config)
	unprivileged.Impersonate.UserName = "nobody"
	reader, err := client.New(unprivileged, client.Options{})
	require.NoError(t, err)
	_, err = access.New(pool, github.Credentials{}, reader, clock).Client(ctx, "default", secretNamed("team"))
	assert.ErrorIs(t, err, access.ErrNoCredentials)
	assert.ErrorContains(t, err, "forbidden")

	last, err := a.Client(ctx, "default", secretNamed("team"))
	require.NoError(t, err)
	require.NoError(t, kube.Delete(ctx, secret))
	clock.Step(time.Hour)
	fails("MissingCredentials", "default", "team")
	remover, err := a.ClientForRemoval(ctx, "default", secretNamed("team"))
	require.NoError(t, err)
	assert.Same(t, last, remover)
	_, err = a.ClientForRemoval(ctx, "kube-system", secretNamed("team"))
	assert.ErrorIs(t, err, access.ErrNoCredentials)
}

func TestWithoutAnyCredentialsTheErrorSaysWhereToPutThem(t *testing.T) {
	_, pool, clock := startHub(t)
	_, err := access.New(pool, github.Credentials{}, nil, clock).ClientForRemoval(t.Context(), "default", nil)
	assert.ErrorIs(t, err, access.ErrNoCredentials)
	assert.ErrorContains(t, err, "GITHUB_TOKEN")
}

func TestGitHubsAnswersAsReasons(t *testing.T) {
	for status, want := range map[int]string{401: "BadCredentials", 403: "Forbidden", 404: "ScopeNotFound", 429: "RateLimited", 500: "GitHubUnavailable", 0: "GitHubUnavailable"} {
		hub, pool, clock := startHub(t)
		hub.Fail(fakegithub.Failure{Status: status})
		gitHub, err := pool.Client(github.Credentials{Token: "own"})
		require.NoError(t, err)
		_, err = gitHub.Runners(t.Context(), github.Scope{Organization: "acme"}, 0)
		assert.Equal(t, want, access.Reason(err))
		_, limited := access.RetryAfter(err, clock.Now())
		assert.Equal(t, status == http.StatusTooManyRequests, limited, want)
	}
}

func TestRetryAfterIsNeverZeroForALimit(t *testing.T) {
	now := time.Now()
	for ahead, want := range map[time.Duration]time.Duration{time.Minute: time.Minute, 0: time.Second, -time.Hour: time.Second} {
		got, _ := access.RetryAfter(fmt.Errorf("listing: %w", &github.RateLimitError{Until: now.Add(ahead)}), now)
		assert.Equal(t, want, got)
	}
}
