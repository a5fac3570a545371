package row

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/crdlink/crdlink/internal/link/readiness"
)

const (
	// DefaultTimeout falls just before the five minutes after which Tilt gives up without our last words.
	DefaultTimeout = 4*time.Minute + 30*time.Second
	// gracePeriod is how long a failure that may pass has to do so.
	gracePeriod = 30 * time.Second
	// maxNamed bounds a summary, so that the cause stays in the last lines.
	maxNamed = 20
)

// The reasons for which a deadline gives up.
var (
	ErrFailed  = errors.New("failed")
	ErrTimeout = errors.New("not ready")
)

// Deadline decides when to stop waiting for a row.
type Deadline struct {
	// Timeout counts from when the row was last ready. Zero means no limit.
	Timeout time.Duration

	since   time.Time
	failing map[string]time.Time
}

// Check returns the reason to give up, if any, and when to ask again should the state stay as it is.
func (d *Deadline) Check(state State, now time.Time) (time.Duration, error) {
	next := time.Duration(1<<63 - 1)
	if state.Verdict() == readiness.Ready {
		d.since = time.Time{}
		d.failing = nil
		return next, nil
	}
	if d.since.IsZero() {
		d.since = now
	}
	// A crash loop passes through "waiting" at every restart, so only readiness clears the record.
	failing := map[string]time.Time{}
	var failed, persistent []Item
	concerning := readiness.Failing
	if len(d.failing) > 0 {
		concerning = readiness.Waiting
	}
	for item := range state.atLeast(concerning) {
		since, known := d.failing[item.Subject]
		if !known && item.Verdict == readiness.Failing {
			since, known = now, true
		}
		if known {
			failing[item.Subject] = since
		}
		switch left := gracePeriod - now.Sub(since); {
		case item.Verdict == readiness.Failed:
			failed = append(failed, item)
		case item.Verdict == readiness.Failing && left <= 0:
			persistent = append(persistent, item)
		case item.Verdict == readiness.Failing:
			next = min(next, left)
		}
	}
	d.failing = failing

	switch left := d.Timeout - now.Sub(d.since); {
	case len(failed) > 0:
		return next, fmt.Errorf("%w:%s", ErrFailed, list(failed))
	case len(persistent) > 0:
		return next, fmt.Errorf("%w, and has not recovered in %s:%s", ErrFailed, gracePeriod, list(persistent))
	case d.Timeout > 0 && left <= 0:
		return next, fmt.Errorf("%w after %s:%s", ErrTimeout, d.Timeout, list(state.Awaited()))
	case d.Timeout > 0:
		next = min(next, left)
	}
	return next, nil
}

// list puts each item on a line of its own. Past maxNamed, the rest are only named, and come first.
func list(items []Item) string {
	var text strings.Builder
	if len(items) > maxNamed {
		subjects := make([]string, 0, len(items))
		for _, item := range items[maxNamed:] {
			subjects = append(subjects, item.Subject)
		}
		text.WriteString("\n  " + strings.Join(subjects, ", ") + ", and:")
	}
	for _, item := range items[:min(len(items), maxNamed)] {
		fmt.Fprintf(&text, "\n  %s: %s", item.Subject, item.Message)
	}
	return text.String()
}
