package github

import (
	"sync"
	"time"
)

const (
	firstTokenDelay   = 10 * time.Second
	longestTokenDelay = 5 * time.Minute
)

// DoubtRegistrationToken tells of a runner that was given a token and was never seen to register. GitHub may reject a
// token before it expires, and says so only to the runner. So the next runner gets a fresh one: at once the first
// time, and with back-off while the fresh ones are doubted too.
func (c *Client) DoubtRegistrationToken(scope Scope, token string) {
	c.doubts.mu.Lock()
	defer c.doubts.mu.Unlock()
	if current := c.doubts.byScope[scope.Folded()]; current != nil && current.token == token {
		current.doubted = true
	}
}

// doubts knows each scope's current registration token.
type doubts struct {
	mu      sync.Mutex
	byScope map[Scope]*doubt
}

type doubt struct {
	token    string
	doubted  bool
	issuedAt time.Time
	// delay is how long the token is used even so.
	delay time.Duration
}

func (d *doubts) issued(scope Scope, token string, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := &doubt{token: token, issuedAt: now}
	if last := d.byScope[scope.Folded()]; last != nil && last.doubted {
		next.delay = min(max(2*last.delay, firstTokenDelay), longestTokenDelay)
	}
	if d.byScope == nil {
		d.byScope = map[Scope]*doubt{}
	}
	d.byScope[scope.Folded()] = next
}

// due reports whether a scope's token is to be replaced now.
func (d *doubts) due(scope Scope, now time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	current := d.byScope[scope.Folded()]
	return current != nil && current.doubted && now.Sub(current.issuedAt) >= current.delay
}
