package autoscale

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

// lookahead is how many starts and ends of windows are searched for one that changes the minimum.
const lookahead = 1000

// periods are the steps between two windows. A month and a year have at most longest days.
var periods = map[v1alpha1.Frequency]struct{ months, days, longest int }{
	v1alpha1.Daily:   {days: 1, longest: 1},
	v1alpha1.Weekly:  {days: 7, longest: 7},
	v1alpha1.Monthly: {months: 1, longest: 31},
	v1alpha1.Yearly:  {months: 12, longest: 366},
}

// nextWindow finds an override's first window that ends after now.
func nextWindow(o v1alpha1.ScheduledOverride, now time.Time) (start, end time.Time, found bool) {
	first := o.StartTime.UTC()
	until := o.RecurrenceRule.UntilTime
	period, repeats := periods[o.RecurrenceRule.Frequency]
	if !repeats {
		return first, o.EndTime.UTC(), o.EndTime.After(now)
	}
	const day = 24 * 60 * 60
	length := o.EndTime.Sub(first)
	past := int(max(0, now.Unix()-o.EndTime.Unix())/day) / period.longest
	for n := past; ; n++ {
		start = first.AddDate(0, n*period.months, n*period.days)
		if !until.IsZero() && start.After(until.UTC()) {
			return time.Time{}, time.Time{}, false
		}
		// AddDate turns a date that a month lacks into one of the next month.
		dateExists := period.months == 0 || start.Day() == first.Day()
		end = start.Add(length)
		if dateExists && end.After(now) {
			return start, end, true
		}
	}
}

// minimumAt gives the least number of replicas at a time, and when a window next starts or ends, if ever.
func minimumAt(spec v1alpha1.AutoscalerSpec, now time.Time) (minimum int32, boundary time.Time) {
	minimum = spec.MinReplicas
	// Backwards, so that the first active override has the last word.
	for _, o := range slices.Backward(spec.ScheduledOverrides) {
		switch start, end, found := nextWindow(o, now); {
		case !found:
		case start.After(now):
			boundary = earliest(boundary, start)
		default:
			minimum = ptr.Deref(o.MinReplicas, spec.MinReplicas)
			boundary = earliest(boundary, end)
		}
	}
	return minimum, boundary
}

// scheduleSummary describes the next change of the minimum. It is empty if none is in sight.
func scheduleSummary(spec v1alpha1.AutoscalerSpec, now time.Time) string {
	current, at := minimumAt(spec, now)
	for i := 0; i < lookahead && !at.IsZero(); i++ {
		minimum, next := minimumAt(spec, at)
		if minimum != current {
			return fmt.Sprintf("min=%d time=%s", minimum, at.Format(time.RFC3339))
		}
		at = next
	}
	return ""
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
