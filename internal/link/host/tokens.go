package host

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

const (
	defaultTokenSeconds = 3600
	// renewalCheckInterval is short, since timers stand still while a laptop sleeps.
	renewalCheckInterval = 30 * time.Second
)

var serviceAccounts = cluster.NewResource("v1", "ServiceAccount", "serviceaccounts", true)

// tokens issues those of one ServiceAccount, and keeps each for half of its life.
type tokens struct {
	client  *cluster.Client
	account *corev1.ServiceAccount
	// due is called when one has to be renewed.
	due    func()
	issued map[tokenKey]token
}

type tokenKey struct {
	audience string
	seconds  int64
}

type token struct {
	text    string
	renewAt time.Time
}

// Token implements container.Sources.
func (t *tokens) Token(ctx context.Context, wanted corev1.ServiceAccountTokenProjection) (string, error) {
	key := tokenKey{wanted.Audience, ptr.Deref(wanted.ExpirationSeconds, defaultTokenSeconds)}
	if known := t.issued[key]; time.Now().Before(known.renewAt) {
		return known.text, nil
	}
	request := authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: &key.seconds}}
	if key.audience != "" {
		request.Spec.Audiences = []string{key.audience}
	}
	if err := t.client.CreateSubresource(ctx, serviceAccounts, t.account.Namespace, t.account.Name, "token", request, &request); err != nil {
		return "", fmt.Errorf("asking for a token of ServiceAccount %s: %w", t.account.Name, err)
	}
	// The server may have shortened its life. Round(0) has the wall clock count.
	life := min(time.Duration(key.seconds)*time.Second, max(time.Until(request.Status.ExpirationTimestamp.Time), time.Minute))
	renewAt := time.Now().Round(0).Add(life / 2)
	t.issued[key] = token{request.Status.Token, renewAt}
	go t.awaitRenewal(ctx, renewAt)
	return request.Status.Token, nil
}

func (t *tokens) awaitRenewal(ctx context.Context, at time.Time) {
	for time.Now().Before(at) {
		if !cluster.Pause(ctx, min(time.Until(at), renewalCheckInterval)) {
			return
		}
	}
	t.due()
}
