package github

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	// registrationMargin leaves a pod the time to be scheduled and to pull its image.
	registrationMargin = 30 * time.Minute
	installationMargin = 5 * time.Minute
)

// Token is a secret that expires. Printing or logging it does not show the value.
type Token struct {
	Value     string `json:"-"`
	ExpiresAt time.Time
}

// Format implements fmt.Formatter.
func (Token) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

type issuedToken struct {
	Value     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (t issuedToken) checked(err error) (Token, error) {
	if err == nil && t.Value == "" {
		err = errNotTheAPI
	}
	return Token(t), err
}

// RegistrationToken returns a token for registering runners in scope. One is reused while it has 30 minutes left,
// unless it is doubted. A failure is shared for 5 seconds.
func (c *Client) RegistrationToken(ctx context.Context, scope Scope) (Token, error) {
	token, err := c.tokens.get(ctx, c.clock, scope.Folded(), source[Token]{
		serves:     func(t Token) bool { return c.lasts(t, registrationMargin) && !c.doubts.due(scope, c.clock.Now()) },
		failureAge: failureMemory,
		fetch: func() (Token, error) {
			var issued issuedToken
			_, err := c.call(ctx, http.MethodPost, scope, "actions/runners/registration-token", &issued)
			token, err := issued.checked(err)
			if err == nil {
				c.doubts.issued(scope, token.Value, c.clock.Now())
			}
			return token, err
		},
	})
	if err != nil {
		return Token{}, fmt.Errorf("getting a registration token for %s: %w", scope, err)
	}
	return token, nil
}

func (c *Client) lasts(t Token, margin time.Duration) bool {
	return !t.ExpiresAt.Before(c.clock.Now().Add(margin))
}

// installation is an App's access to one account.
type installation struct {
	appID, id int64
	key       *rsa.PrivateKey
	token     shared[struct{}, Token]
}

// installationToken returns a current token other than the refused one.
func (c *Client) installationToken(ctx context.Context, refused string) (string, error) {
	token, err := c.app.token.get(ctx, c.clock, struct{}{}, source[Token]{
		serves:     func(t Token) bool { return t.Value != refused && c.lasts(t, installationMargin) },
		failureAge: failureMemory,
		fetch:      func() (Token, error) { return c.exchange(ctx) },
	})
	if err != nil {
		return "", fmt.Errorf("signing in as installation %d of App %d: %w", c.app.id, c.app.appID, err)
	}
	return token.Value, nil
}

func (c *Client) exchange(ctx context.Context) (Token, error) {
	// A minute at either end allows for a clock that differs from GitHub's.
	now := c.clock.Now()
	proof, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    strconv.FormatInt(c.app.appID, 10),
		IssuedAt:  jwt.NewNumericDate(now.Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(now.Add(9 * time.Minute)),
	}).SignedString(c.app.key)
	if err != nil {
		return Token{}, fmt.Errorf("%w: %w", ErrBadCredentials, err)
	}
	var issued issuedToken
	_, err = c.send(ctx, proof, http.MethodPost, fmt.Sprintf("app/installations/%d/access_tokens", c.app.id), &issued)
	// An unknown installation must not read as a runner that is already gone.
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusNotFound {
		refused.kind = ErrBadCredentials
	}
	return issued.checked(err)
}
