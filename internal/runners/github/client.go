// Package github is the part of GitHub's API that self-hosted runners need. It spends as little quota as it can:
// callers share one client per credential, and with it listings, tokens, ETags and the pause of a rate limit.
package github

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gogithub "github.com/google/go-github/v32/github"
	"k8s.io/utils/clock"
)

const (
	// forgetAfter is how long the client of a rotated credential is kept.
	forgetAfter = 24 * time.Hour
	pageSize    = 100
	maxPages    = 1000
)

// Pool holds one Client for each credential.
type Pool struct {
	apiURL string
	clock  clock.PassiveClock
	rate   atomic.Pointer[Rate]

	mu      sync.Mutex
	clients map[[sha256.Size]byte]*Client
}

// NewPool takes the API base that Bases returns.
func NewPool(apiURL string, clock clock.PassiveClock) *Pool {
	return &Pool{apiURL: apiURL, clock: clock, clients: map[[sha256.Size]byte]*Client{}}
}

// Rate is that of the latest answer that gave one, to any credential. It is nil until then.
func (p *Pool) Rate() *Rate { return p.rate.Load() }

// Client returns the same Client for the same credentials. It makes no request. Malformed credentials are ErrBadCredentials.
func (p *Pool) Client(credentials Credentials) (*Client, error) {
	c := credentials.usable()
	identity := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %d %s", c.Username, c.Password, c.Token, c.AppID, c.InstallationID, c.PrivateKey))
	p.mu.Lock()
	defer p.mu.Unlock()
	client, known := p.clients[identity]
	if !known {
		var err error
		client, err = p.newClient(c)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(p.clients, func(_ [sha256.Size]byte, old *Client) bool { return p.clock.Since(old.handedOut) > forgetAfter })
		p.clients[identity] = client
	}
	client.handedOut = p.clock.Now()
	return client, nil
}

// Client is safe for concurrent use. It never sleeps: under a rate limit, each request fails at once with a *RateLimitError.
type Client struct {
	api   *gogithub.Client
	clock clock.PassiveClock
	// scheme is that of the Authorization header.
	scheme string
	// token is set, or else app.
	token string
	app   *installation

	tokens   shared[Scope, Token]
	doubts   doubts
	listings shared[Scope, Listing]
	// handedOut is guarded by the Pool.
	handedOut time.Time
}

func (p *Pool) newClient(credentials Credentials) (*Client, error) {
	key, err := credentials.check()
	if err != nil {
		return nil, err
	}
	api := gogithub.NewClient(&http.Client{
		Transport:     newRevalidator(newLimiter(http.DefaultTransport, p.clock, &p.rate)),
		CheckRedirect: checkRedirect,
	})
	api.UserAgent = "crdlink"
	api.BaseURL, err = parseBase(p.apiURL)
	if err != nil {
		return nil, fmt.Errorf("GitHub's API URL %w", err)
	}
	c := &Client{api: api, clock: p.clock, scheme: "Bearer", token: credentials.Token}
	if credentials.isBasic() {
		c.scheme = "Basic"
		c.token = base64.StdEncoding.EncodeToString([]byte(credentials.Username + ":" + credentials.Password))
	}
	if key != nil {
		c.app = &installation{appID: credentials.AppID, id: credentials.InstallationID, key: key}
	}
	return c, nil
}

// checkRedirect follows a renamed repository. It never takes the token elsewhere, nor turns a DELETE into a GET.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 3 || next.Method != first.Method || next.URL.Host != first.URL.Host || next.URL.Scheme != first.URL.Scheme {
		return http.ErrUseLastResponse
	}
	return nil
}

// call makes a request under a scope's path, and decodes the answer into result unless that is nil.
func (c *Client) call(ctx context.Context, method string, scope Scope, path string, result any) (*gogithub.Response, error) {
	// One spelling gives one ETag.
	prefix, err := scope.Folded().path()
	if err != nil {
		return nil, err
	}
	path = prefix + "/" + path
	if c.app == nil {
		return c.send(ctx, c.token, method, path, result)
	}
	token, err := c.installationToken(ctx, "")
	if err != nil {
		return nil, err
	}
	response, err := c.send(ctx, token, method, path, result)
	if !errors.Is(err, ErrBadCredentials) {
		return response, err
	}
	// The token was revoked before its time.
	token, err = c.installationToken(ctx, token)
	if err != nil {
		return nil, err
	}
	return c.send(ctx, token, method, path, result)
}

func (c *Client) send(ctx context.Context, token, method, path string, result any) (*gogithub.Response, error) {
	request, err := c.api.NewRequest(method, path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", c.scheme+" "+token)
	response, err := c.api.Do(ctx, request, result)
	if err != nil {
		return nil, classify(err, response, token)
	}
	return response, nil
}

// page is one page of any listing. go-github v32 knows neither groups nor the labels of jobs.
type page struct {
	Total   *int `json:"total_count"`
	Runners []struct {
		ID           int64
		Name, Status string
		Busy         bool
	}
	Runs   []Run `json:"workflow_runs"`
	Jobs   []Job
	Groups []struct{ Name string } `json:"runner_groups"`
}

// eachPage visits every page of a listing.
func (c *Client) eachPage(ctx context.Context, scope Scope, path string, visit func(page)) error {
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	path += separator + "per_page=" + strconv.Itoa(pageSize) + "&page="
	for number := 1; number != 0; {
		var p page
		response, err := c.call(ctx, http.MethodGet, scope, path+strconv.Itoa(number), &p)
		switch {
		case err != nil:
			return err
		case p.Total == nil, response.NextPage != 0 && response.NextPage <= number:
			return errNotTheAPI
		case response.NextPage > maxPages:
			return fmt.Errorf("there are more than %d entries", maxPages*pageSize)
		}
		visit(p)
		number = response.NextPage
	}
	return nil
}
