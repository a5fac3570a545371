package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Runner is a registration. Busy may be stale, and can be set on a runner that is offline.
type Runner struct {
	ID           int64
	Name         string
	Online, Busy bool
}

// Listing is every runner of a scope, other people's too. Pages can shift while they are read, so confirm an absence
// with FindRunner.
type Listing struct {
	// At is when the listing began.
	At time.Time
	// ByName is shared between callers, who must not change it.
	ByName map[string]Runner
}

// Runners returns a listing that began less than maxAge ago, and asks GitHub only if it has none. So a maxAge of 0
// always asks. A failure is shared too, for 5 seconds or maxAge, whichever is less.
func (c *Client) Runners(ctx context.Context, scope Scope, maxAge time.Duration) (Listing, error) {
	oldest := c.clock.Now().Add(-maxAge)
	listing, err := c.listings.get(ctx, c.clock, scope.Folded(), source[Listing]{
		serves:     func(l Listing) bool { return l.At.After(oldest) },
		failureAge: min(maxAge, failureMemory),
		fetch:      func() (Listing, error) { return c.list(ctx, scope, "actions/runners") },
	})
	if err != nil {
		return Listing{}, fmt.Errorf("listing the runners of %s: %w", scope, err)
	}
	return listing, nil
}

// FindRunner asks GitHub for one runner, now.
func (c *Client) FindRunner(ctx context.Context, scope Scope, name string) (runner Runner, found bool, err error) {
	// Older servers ignore the filter, so the answer is read as a whole listing.
	listing, err := c.list(ctx, scope, "actions/runners?name="+url.QueryEscape(name))
	if err != nil {
		return Runner{}, false, fmt.Errorf("looking for runner %s in %s: %w", name, scope, err)
	}
	runner, found = listing.ByName[name]
	return runner, found, nil
}

func (c *Client) list(ctx context.Context, scope Scope, path string) (Listing, error) {
	listing := Listing{At: c.clock.Now(), ByName: map[string]Runner{}}
	err := c.eachPage(ctx, scope, path, func(p page) {
		for _, r := range p.Runners {
			// A name that was registered again during the listing has two IDs.
			if r.ID >= listing.ByName[r.Name].ID {
				listing.ByName[r.Name] = Runner{ID: r.ID, Name: r.Name, Online: r.Status == "online", Busy: r.Busy}
			}
		}
	})
	return listing, err
}

// RemoveRunner unregisters a runner; after nil, no job can reach it. ErrBusy means that it runs one. ErrNotFound means
// that it is gone, or that the credentials no longer see the scope. Listings already made still show it.
func (c *Client) RemoveRunner(ctx context.Context, scope Scope, id int64) error {
	response, err := c.call(ctx, http.MethodDelete, scope, fmt.Sprintf("actions/runners/%d", id), nil)
	if err == nil && response.StatusCode != http.StatusNoContent {
		err = errNotTheAPI
	}
	if err != nil {
		return fmt.Errorf("removing runner %d from %s: %w", id, scope, err)
	}
	return nil
}

// VisibleGroups names the organization's runner groups that a repository may use. The repository may have its owner in front.
func (c *Client) VisibleGroups(ctx context.Context, organization, repository string) ([]string, error) {
	var names []string
	scope := Scope{Organization: organization}
	query := url.QueryEscape(repository[strings.LastIndex(repository, "/")+1:])
	if err := c.eachPage(ctx, scope, "actions/runner-groups?visible_to_repository="+query, func(p page) {
		for _, group := range p.Groups {
			names = append(names, group.Name)
		}
	}); err != nil {
		return nil, fmt.Errorf("listing the runner groups of %s: %w", scope, err)
	}
	return names, nil
}
