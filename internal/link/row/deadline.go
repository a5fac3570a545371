package row

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

const (
	// DefaultTimeout falls just before the five minutes after which Tilt gives up without our last words.
	DefaultTimeout = 4*time.Minute + 30*time.Second
	// DefaultGracePeriod is how long a failure that may pass has to do so.
	DefaultGracePeriod = 30 * time.Second
	never              = time.Duration(1<<63 - 1)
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

	// GracePeriod counts from when nothing else in the row is on its way.
	GracePeriod time.Duration
	// Patient bears a failure that may pass until the timeout.
	Patient bool

	since   time.Time
	failing map[string]failure
	// held is set if something else was on its way at the last check.
	held bool
}

// failure is the record of an item that has been failing, and has not been ready since.
type failure struct {
	since time.Time
	// restarts is what a pod's count has to pass. A kubelet's back-off may outlast the grace, so a pod that waited for the rest gets one more try.
	restarts int32
}

// Check returns the reason to give up, if any, and when to ask again should the state stay as it is.
func (d *Deadline) Check(state State, now time.Time) (time.Duration, error) {
	next := never
	if state.Verdict() == readiness.Ready {
		d.since = time.Time{}
		d.failing = nil
		return next, nil
	}
	if d.since.IsZero() {
		d.since = now
	}
	failed := slices.Collect(state.atLeast(readiness.Failed))
	persistent, graceLeft := d.checkFailing(state, now)
	next = min(next, graceLeft)

	switch left := d.Timeout - now.Sub(d.since); {
	case len(failed) > 0:
		return next, fmt.Errorf("%w:%s", ErrFailed, list(failed))
	case len(persistent) > 0:
		return next, fmt.Errorf("%w, and has not recovered in %s:%s", ErrFailed, d.GracePeriod, list(persistent))
	case d.Timeout > 0 && left <= 0:
		return next, fmt.Errorf("%w after %s:%s", ErrTimeout, d.Timeout, list(state.Awaited()))
	case d.Timeout > 0:
		next = min(next, left)
	}
	return next, nil
}

// checkFailing returns the items whose grace has run out, and how long that of the next one lasts.
func (d *Deadline) checkFailing(state State, now time.Time) (persistent []Item, next time.Duration) {
	if d.Patient || len(d.failing) == 0 && state.Verdict() != readiness.Failing {
		return nil, never
	}
	// A crash loop passes through "waiting" at every restart, so only readiness clears the record.
	var troubled, others []Item
	for item := range state.atLeast(readiness.Waiting) {
		if _, known := d.failing[item.Subject]; known || item.Verdict == readiness.Failing {
			troubled = append(troubled, item)
		} else {
			others = append(others, item)
		}
	}
	before, wasHeld := d.failing, d.held
	d.failing = map[string]failure{}
	d.held = anyOnItsWay(others, troubled)
	next = never
	for _, item := range troubled {
		record, known := before[item.Subject]
		if !known || wasHeld || d.held {
			record.since = now
		}
		deferred := d.held || slices.ContainsFunc(troubled, item.mayBeCuredBy)
		if deferred || wasHeld {
			record.restarts = item.restarts
		}
		d.failing[item.Subject] = record
		switch left := d.GracePeriod - now.Sub(record.since); {
		case deferred || item.Verdict != readiness.Failing || item.restarts > 0 && item.restarts <= record.restarts:
		case left <= 0:
			persistent = append(persistent, item)
		default:
			next = min(next, left)
		}
	}
	return persistent, next
}

// mayBeCuredBy holds for a pod of another workload that has stumbled, and is now starting.
func (i Item) mayBeCuredBy(other Item) bool {
	return other.Verdict == readiness.Waiting && len(i.owners) > 1 && len(other.owners) > 1 && i.owners[1] != other.owners[1] && other.restarts <= 1
}

// anyOnItsWay reports whether an item may yet cure the troubled ones, and does not merely wait for them.
func anyOnItsWay(others, troubled []Item) bool {
	heldBack, anyCustom := sets.New[types.UID](), false
	for _, item := range troubled {
		if item.Process {
			return false
		}
		heldBack.Insert(item.owners...)
		anyCustom = anyCustom || item.ownerUnknown
	}
	return slices.ContainsFunc(others, func(item Item) bool {
		isCustom := item.Ref.Name != "" && !manifest.BuiltIn(item.Ref.Group)
		return item.Verdict == readiness.Waiting && !item.Transient && !item.follows && !heldBack.Has(item.UID) && (!anyCustom || !isCustom)
	})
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
