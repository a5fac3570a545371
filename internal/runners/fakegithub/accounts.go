package fakegithub

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/crdlink/crdlink/internal/runners/github"
)

const (
	tokenLife = time.Hour
	// maxJWTLifetime is the furthest ahead that an App's JWT may expire.
	maxJWTLifetime = 10 * time.Minute
)

// accounts are the credentials that the API accepts.
type accounts struct {
	tokens        map[string]bool
	installations map[int64]app
}

type app struct {
	id  int64
	key *rsa.PublicKey
}

// grant is an issued token: an installation's, or one for registering runners in a scope.
type grant struct {
	Installation int64        `json:"installation,omitempty"`
	Scope        github.Scope `json:"scope,omitzero"`
	ExpiresAt    time.Time    `json:"expiresAt"`
}

// caller is whose quota a request spends. One field is set.
type caller struct {
	tokenDigest  string
	installation int64
}

// Accept adds a token, or an App's installation, with a quota of its own. An App is refused at enterprise scopes.
func (s *Server) Accept(credentials github.Credentials) error {
	s.mu.Lock()
	defer s.unlock()
	if credentials.Token != "" {
		s.accounts.tokens[digest(credentials.Token)] = true
		return nil
	}
	if credentials.AppID <= 0 || credentials.InstallationID <= 0 {
		return errors.New("an App needs an ID and an installation ID")
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM(credentials.PrivateKey)
	if err != nil {
		return fmt.Errorf("reading the App's private key: %w", err)
	}
	s.accounts.installations[credentials.InstallationID] = app{id: credentials.AppID, key: &key.PublicKey}
	return nil
}

// Revoke undoes Accept. An installation's tokens end too.
func (s *Server) Revoke(credentials github.Credentials) {
	s.mu.Lock()
	defer s.unlock()
	delete(s.accounts.tokens, digest(credentials.Token))
	if id := credentials.InstallationID; id != 0 {
		delete(s.accounts.installations, id)
		maps.DeleteFunc(s.state.Grants, func(_ string, g grant) bool { return g.Installation == id })
		s.dirty = true
	}
}

// RevokeRegistrationTokens ends those issued so far, before their time.
func (s *Server) RevokeRegistrationTokens() {
	s.mu.Lock()
	defer s.unlock()
	maps.DeleteFunc(s.state.Grants, func(_ string, g grant) bool { return g.Installation == 0 })
	s.record("the registration tokens were revoked")
}

func (s *Server) identify(r *http.Request) (caller, bool) {
	token := bearer(r)
	if _, password, isBasic := r.BasicAuth(); isBasic {
		token = password
	}
	if s.accounts.tokens[digest(token)] {
		return caller{tokenDigest: digest(token)}, true
	}
	granted, live := s.grant(token)
	return caller{installation: granted.Installation}, live && granted.Installation != 0
}

func (s *Server) grant(token string) (granted grant, live bool) {
	granted = s.state.Grants[digest(token)]
	return granted, s.now().Before(granted.ExpiresAt)
}

func (s *Server) issue(granted grant) answer {
	now := s.now()
	maps.DeleteFunc(s.state.Grants, func(_ string, g grant) bool { return !now.Before(g.ExpiresAt) })
	token := "FAKE" + rand.Text()
	granted.ExpiresAt = now.Add(tokenLife).Truncate(time.Second).UTC()
	s.state.Grants[digest(token)] = granted
	s.dirty = true
	return reply(http.StatusCreated, object{"token": token, "expires_at": granted.ExpiresAt})
}

// exchange trades an App's JWT for a token of one of its installations.
func (s *Server) exchange(r *http.Request, _ github.Scope) answer {
	var claims jwt.RegisteredClaims
	issuedBy := func(a app) bool { return strconv.FormatInt(a.id, 10) == claims.Issuer }
	_, err := jwt.ParseWithClaims(bearer(r), &claims, func(*jwt.Token) (any, error) {
		var keys jwt.VerificationKeySet
		for _, a := range s.accounts.installations {
			if issuedBy(a) {
				keys.Keys = append(keys.Keys, a.key)
			}
		}
		return keys, nil
	}, jwt.WithValidMethods([]string{"RS256"}), jwt.WithTimeFunc(s.now), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
	if err != nil || claims.IssuedAt == nil || claims.ExpiresAt.After(s.now().Add(maxJWTLifetime)) {
		return refuse(http.StatusUnauthorized, "A JSON web token could not be decoded")
	}
	id := pathID(r)
	if a, installed := s.accounts.installations[id]; !installed || !issuedBy(a) {
		return notFound
	}
	return s.issue(grant{Installation: id})
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !containsFold([]string{"bearer", "token"}, scheme) {
		return ""
	}
	return token
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
