// Package access finds the GitHub client that an object is to use, and words its failures as conditions.
package access

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/internal/runners/github"
)

const (
	// secretAge is how long a change to a Secret may go unnoticed.
	secretAge   = 10 * time.Second
	forgetAfter = 24 * time.Hour
)

// ErrNoCredentials means that neither the object nor the controller has any.
var ErrNoCredentials = errors.New("no GitHub credentials")

// Access is safe for concurrent use.
type Access struct {
	pool     *github.Pool
	defaults github.Credentials
	secrets  client.Reader
	clock    clock.PassiveClock

	mu   sync.Mutex
	read map[client.ObjectKey]reading
}

type reading struct {
	credentials github.Credentials
	at          time.Time
}

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get

// New takes the controller's own credentials, which may be empty, and a reader that has no cache.
func New(pool *github.Pool, defaults github.Credentials, secrets client.Reader, clock clock.PassiveClock) *Access {
	return &Access{pool: pool, defaults: defaults, secrets: secrets, clock: clock, read: map[client.ObjectKey]reading{}}
}

// Client uses the Secret that from names in namespace, or the controller's credentials if it names none.
func (a *Access) Client(ctx context.Context, namespace string, from *v1alpha1.CredentialsSource) (*github.Client, error) {
	if from == nil || from.SecretRef.Name == "" {
		if a.defaults.IsZero() {
			return nil, fmt.Errorf("%w: give the controller GITHUB_TOKEN or the GITHUB_APP_ variables, or set githubAPICredentialsFrom", ErrNoCredentials)
		}
		return a.pool.Client(a.defaults)
	}
	key := client.ObjectKey{Namespace: namespace, Name: from.SecretRef.Name}
	var found *github.Client
	credentials, err := a.credentials(ctx, key)
	if err == nil {
		found, err = a.pool.Client(credentials)
	}
	if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", key, err)
	}
	return found, nil
}

// ClientForRemoval is Client, but once the Secret is gone it uses what this process last read there.
// Deleting a namespace takes the Secret before its runners are unregistered.
func (a *Access) ClientForRemoval(ctx context.Context, namespace string, from *v1alpha1.CredentialsSource) (*github.Client, error) {
	found, err := a.Client(ctx, namespace, from)
	if errors.Is(err, ErrNoCredentials) && from != nil {
		if last, known := a.last(client.ObjectKey{Namespace: namespace, Name: from.SecretRef.Name}); known {
			return a.pool.Client(last.credentials)
		}
	}
	return found, err
}

func (a *Access) credentials(ctx context.Context, key client.ObjectKey) (github.Credentials, error) {
	if last, known := a.last(key); known && a.clock.Since(last.at) < secretAge {
		return last.credentials, nil
	}
	if len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return github.Credentials{}, fmt.Errorf("%w: no Secret can have that name; correct githubAPICredentialsFrom", ErrNoCredentials)
	}
	var secret corev1.Secret
	switch err := a.secrets.Get(ctx, key, &secret); {
	case apierrors.IsNotFound(err):
		return github.Credentials{}, fmt.Errorf("%w: create it, with the key github_token or the github_app_ keys", ErrNoCredentials)
	case apierrors.IsForbidden(err):
		return github.Credentials{}, fmt.Errorf("%w: %w", ErrNoCredentials, err)
	case err != nil:
		return github.Credentials{}, err
	}
	credentials, err := github.CredentialsFromSecret(secret.Data)
	if err == nil {
		a.remember(key, credentials)
	}
	return credentials, err
}

func (a *Access) last(key client.ObjectKey) (reading, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	last, known := a.read[key]
	return last, known
}

func (a *Access) remember(key client.ObjectKey, credentials github.Credentials) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.read, func(_ client.ObjectKey, old reading) bool { return a.clock.Since(old.at) > forgetAfter })
	a.read[key] = reading{credentials: credentials, at: a.clock.Now()}
}

// Reason returns a condition's reason for an error of Access or of a github.Client.
func Reason(err error) string {
	switch _, limited := errors.AsType[*github.RateLimitError](err); {
	case limited:
		return "RateLimited"
	case errors.Is(err, ErrNoCredentials):
		return "MissingCredentials"
	case errors.Is(err, github.ErrBadCredentials):
		return "BadCredentials"
	case errors.Is(err, github.ErrForbidden):
		return "Forbidden"
	case errors.Is(err, github.ErrNotFound):
		return "ScopeNotFound"
	}
	return "GitHubUnavailable"
}

// RetryAfter returns how long a rate limit holds. It is at least a second, since a RequeueAfter of 0 means never.
func RetryAfter(err error, now time.Time) (time.Duration, bool) {
	limit, limited := errors.AsType[*github.RateLimitError](err)
	if !limited {
		return 0, false
	}
	return max(limit.Until.Sub(now), time.Second), true
}
