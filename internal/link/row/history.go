package row

import (
	"time"

	"github.com/crdlink/crdlink/internal/link/readiness"
)

const (
	// staleWait is how long a status with no observedGeneration is distrusted after a change of spec.
	staleWait = 5 * time.Second
	// silenceGrace is how long an object that gives no signal has to start giving one.
	silenceGrace = 2 * time.Second
)

// history adds to the judge, which sees one moment only, the rules that need a clock.
type history struct {
	last observation
	// changedAt is when the row first saw the current spec, and witnessed whether it saw the one before.
	changedAt time.Time
	witnessed bool
	// doubtful is set while the status may describe an earlier spec.
	doubtful bool
	// missedAt is when the object was first found missing.
	missedAt time.Time
}

func (h *history) observe(s observation, now time.Time) {
	switch same := s.uid == h.last.uid; {
	case same && s.spec != h.last.spec && s.status == h.last.status:
		h.changedAt = now
		h.witnessed = true
		h.doubtful = true
	case !same || s.spec != h.last.spec:
		// Which came last was not seen. The times tell, unless they fall in one second.
		h.changedAt = now
		h.witnessed = same
		h.doubtful = s.generation > 1 && !s.statusAt.After(s.specAt)
	case s.status != h.last.status:
		h.doubtful = false
	}
	h.last = s
	if !s.gone {
		h.missedAt = time.Time{}
	}
}

// result returns the verdict as of now, and the time at which it changes by itself, if any.
// With backdate, a change that the row did not witness counts from the cluster's record of it.
func (h *history) result(now time.Time, backdate bool) (result readiness.Result, recheck time.Time) {
	result, since := h.last.Result, h.changedAt
	if recorded := h.last.specAt.Add(time.Second); backdate && !h.witnessed && recorded.Before(since) {
		since = recorded
	}
	switch {
	case result.Silent && now.Before(since.Add(silenceGrace)):
		return readiness.Result{Verdict: readiness.Waiting, Message: "no status yet"}, since.Add(silenceGrace)
	case result.Brief && now.Before(h.changedAt.Add(silenceGrace)):
		return result, h.changedAt.Add(silenceGrace)
	case !result.Unversioned || !h.doubtful:
		result.Brief = false
	case now.Before(since.Add(staleWait)):
		return readiness.Result{Verdict: readiness.Waiting, Message: "the spec changed; waiting for its operator to write a new status"}, since.Add(staleWait)
	default:
		result.Message += " (the status may be old: it has no observedGeneration, and has not changed since the spec did)"
		result.Noted = true
	}
	return result, time.Time{}
}
