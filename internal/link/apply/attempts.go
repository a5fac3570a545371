package apply

import (
	"cmp"
	"strings"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// confirmAfter is when a refusal is first tried again. It is believed only then: a new role or schema takes a moment to come into force.
const confirmAfter = 250 * time.Millisecond

// Attempts holds the failures of one object, and says when to try again. Its zero value has none.
type Attempts struct {
	Failure *Failure
	// Count is that of the failures of the last one's sort, retryable or not.
	Count   int
	RetryAt time.Time

	since time.Time
	// unsettled is why the refusal may yet pass.
	unsettled string
}

// MayBeUnsettled reports whether a failure is one for which Record wants to know of recent changes.
func (a *Attempts) MayBeUnsettled(failure *Failure) bool {
	early := a.Failure == nil || a.Failure.Retryable || a.Count < 2 && a.unsettled == ""
	return early && !failure.Retryable && !failure.Immutable
}

// Record takes in a failure. recentChange, if not empty, is what may still be settling.
func (a *Attempts) Record(failure *Failure, recentChange string, now time.Time) {
	if a.Failure == nil || a.Failure.Retryable != failure.Retryable {
		*a = Attempts{since: now}
	}
	a.unsettled = cmp.Or(a.unsettled, recentChange)
	if now.Sub(a.since) >= SettleTime {
		a.unsettled = ""
	}
	// What a person has to fix is tried again too, slowly, so that the row recovers by itself.
	delay := cluster.Backoff(a.Count, confirmAfter, 15*time.Second)
	switch {
	case failure.Retryable:
		delay = cluster.Backoff(a.Count, 10*time.Millisecond, time.Second)
	case a.unsettled != "":
		delay = min(delay, time.Second)
	}
	a.Failure = failure
	a.Count++
	a.RetryAt = now.Add(delay)
}

// DistrustsWebhook reports whether the API server has been refusing a webhook's certificate for longer than an injector takes.
func (a *Attempts) DistrustsWebhook(now time.Time) bool {
	return a.Failure != nil && a.Failure.Retryable && strings.Contains(a.Failure.Message, "x509: ") && now.Sub(a.since) >= SettleTime
}

// Verdict judges an object, written at origin, that has failed at least once.
func (a *Attempts) Verdict(origin manifest.Origin) (readiness.Verdict, string) {
	switch {
	case a.unsettled != "":
		return readiness.Waiting, "refused, and trying again since " + a.unsettled + ": " + a.Failure.Message
	case a.Count == 1:
		return readiness.Waiting, a.Failure.Message
	case a.Failure.Retryable:
		return readiness.Waiting, "cannot apply yet, retrying: " + a.Failure.Message
	case origin.Source == "":
		return readiness.Failed, a.Failure.Message
	}
	return readiness.Failed, origin.String() + ": " + a.Failure.Message
}
