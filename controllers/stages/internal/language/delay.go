package language

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

type delay struct{ lower, upper bound }

type bound struct {
	static time.Duration
	set    bool
	from   *query
}

func (c *compiler) delay(spec *v1alpha1.Delay) delay {
	if spec == nil {
		return delay{}
	}
	lower := c.bound("spec.delay.duration", spec.DurationMilliseconds, spec.DurationFrom)
	upper := c.bound("spec.delay.jitterDuration", spec.JitterDurationMilliseconds, spec.JitterDurationFrom)
	lower.set = true
	if upper.static != 0 && upper.static < lower.static {
		c.warn("spec.delay.jitterDurationMilliseconds", "the jitter is an upper bound, not an addition, so the delay is %s and not %s", upper.static, lower.static)
	}
	return delay{lower, upper}
}

func (c *compiler) bound(field string, milliseconds *int64, from *v1alpha1.Source) bound {
	compiled := bound{from: c.source(field+"From", from)}
	if milliseconds != nil {
		if *milliseconds > math.MaxInt64/int64(time.Millisecond) {
			c.refuse(field+"Milliseconds", "%d is more than the limit of 292 years", *milliseconds)
		}
		compiled.static, compiled.set = time.Duration(max(*milliseconds, -1))*time.Millisecond, true
	}
	return compiled
}

// Delay draws the time that an object waits before the Stage's actions.
func (s *Stage) Delay(object *objects.Object, now time.Time, random *rand.Rand) (time.Duration, error) {
	lower, ok, err := s.delay.lower.of(object, now)
	if !ok {
		return 0, err
	}
	upper, ok, err := s.delay.upper.of(object, now)
	switch {
	case !ok:
		return max(lower, 0), err
	case upper <= lower:
		return max(upper, 0), nil
	default:
		// The span can exceed an int64 when the bounds are far-off instants.
		return max(lower+time.Duration(random.Uint64N(uint64(upper-lower))), 0), nil
	}
}

func (b bound) of(object *objects.Object, now time.Time) (duration time.Duration, set bool, err error) {
	output, err := b.from.first(object.Object)
	if err != nil || output == "" {
		return 0, false, err
	}
	if text, ok := output.(string); ok {
		if instant, err := time.Parse(time.RFC3339Nano, text); err == nil {
			return instant.Sub(now), true, nil
		}
		if duration, err := time.ParseDuration(text); err == nil {
			return duration, true, nil
		}
	}
	return b.static, b.set, nil
}
