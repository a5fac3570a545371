package plan

import "time"

const (
	firstDelay   = 10 * time.Second
	longestDelay = 5 * time.Minute
	// resetAfter is longer than a failure to register takes to show, or such failures would never add up.
	resetAfter = 20 * time.Minute
)

// Backoff spaces out the replacement of failed runners. The zero value allows one at once.
type Backoff struct {
	last  time.Time
	delay time.Duration
}

// Remaining is how long the next replacement must wait.
func (b Backoff) Remaining(now time.Time) time.Duration {
	return max(b.last.Add(b.delay).Sub(now), 0)
}

// After returns the back-off that follows a replacement.
func (b Backoff) After(now time.Time) Backoff {
	if now.Sub(b.last) > resetAfter {
		return Backoff{last: now, delay: firstDelay}
	}
	return Backoff{last: now, delay: min(2*b.delay, longestDelay)}
}
