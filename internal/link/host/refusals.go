package host

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// An operator that lacks a right usually passes its probe, and only logs the API server's refusal. One that it gets once or
// twice may be a look at something optional, and is forgotten. One that it keeps getting counts until the right is granted.
const (
	complaintMemory  = 5 * time.Second
	lastingComplaint = 3
	maxRefusals      = 100
)

var (
	accessReviews = cluster.NewResource("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", false)
	escapedQuote  = regexp.MustCompile(`\\+"`)
	refusalText   = regexp.MustCompile(`[\w.-]+(?: "([^"]*)")? is forbidden: User "([^"]+)" cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)"| at the cluster scope)`)
)

// refusals holds those that a process has logged. It is safe for concurrent use.
type refusals struct {
	// identity is nil for a process that runs as the user, whose rights are not the row's concern.
	identity *identity

	mu   sync.Mutex
	seen map[access]complaint
}

type access struct{ verb, group, resource, namespace, name string }

// complaint is something that a process has logged, with how often and when last.
type complaint struct {
	text  string
	count int
	at    time.Time
}

func (c complaint) counts() bool {
	return c.count >= lastingComplaint || time.Since(c.at) <= complaintMemory
}

// note reports whether a line of output holds one.
func (r *refusals) note(line string) bool {
	if r.identity == nil || !strings.Contains(line, " is forbidden: ") {
		return false
	}
	match := refusalText.FindStringSubmatch(escapedQuote.ReplaceAllString(line, `"`))
	if match == nil || match[2] != r.identity.user {
		return false
	}
	key := access{verb: match[3], group: match[5], resource: match[4], namespace: match[6], name: match[1]}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen = map[access]complaint{}
	}
	if before, known := r.seen[key]; known || len(r.seen) < maxRefusals {
		r.seen[key] = complaint{match[0], before.count + 1, time.Now()}
	}
	return true
}

// standing returns the words of one that still counts, and that the API server would give again.
func (r *refusals) standing(ctx context.Context) string {
	r.mu.Lock()
	seen := maps.Clone(r.seen)
	r.mu.Unlock()
	for _, key := range slices.SortedFunc(maps.Keys(seen), func(a, b access) int { return strings.Compare(seen[a].text, seen[b].text) }) {
		one := seen[key]
		if !one.counts() {
			continue
		}
		if !r.isAllowed(ctx, key) {
			return one.text
		}
		r.mu.Lock()
		delete(r.seen, key)
		r.mu.Unlock()
	}
	return ""
}

func (r *refusals) isAllowed(ctx context.Context, key access) bool {
	resource, subresource, _ := strings.Cut(key.resource, "/")
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: key.verb, Group: key.group, Resource: resource, Subresource: subresource, Namespace: key.namespace, Name: key.name,
	}
	return r.identity.client.CreateInto(ctx, accessReviews, "", review, &review) == nil && review.Status.Allowed
}
