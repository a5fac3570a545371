package language

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/google/cel-go/common/types"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// ErrUndelayed marks a failure of Delay after which the Stage still runs, at once.
var ErrUndelayed = errors.New("the Stage runs without delay")

type delay struct{ lower, upper bound }

type bound struct {
	static time.Duration
	set    bool
	from   source
}

func (c *compiler) delay(spec *v1alpha1.Delay) delay {
	if spec == nil {
		return delay{}
	}
	lower := c.bound("spec.delay.duration", spec.DurationMilliseconds, spec.DurationFrom)
	upper := c.bound("spec.delay.jitterDuration", spec.JitterDurationMilliseconds, spec.JitterDurationFrom)
	lower.set = true
	if upper.set && upper.static < lower.static && lower.static > 0 {
		c.warn("spec.delay.jitterDurationMilliseconds", "the jitter is an upper bound, not an addition, so the delay is %s and not %s", max(upper.static, 0), lower.static)
	}
	return delay{lower, upper}
}

func (c *compiler) bound(field string, milliseconds *int64, from *v1alpha1.Source) bound {
	compiled := bound{from: c.source(field+"From", from)}
	if milliseconds != nil {
		if *milliseconds > math.MaxInt64/int64(time.Millisecond) {
			c.refuse(field+"Milliseconds", "%d is more than the limit of 292 years", *milliseconds)
		}
		compiled.static = time.Duration(max(*milliseconds, -1)) * time.Millisecond
		compiled.set = true
	}
	return compiled
}

// Delay draws the time that an object waits before the Stage's actions.
func (s *Stage) Delay(object *objects.Object, now time.Time, random *rand.Rand) (time.Duration, error) {
	if s.program != nil {
		return s.program.delay(object, now), nil
	}
	lower, ok, err := s.delay.lower.of(object, now)
	if !ok {
		return 0, err
	}
	upper, ok, err := s.delay.upper.of(object, now)
	switch {
	case err != nil:
		return 0, err
	case !ok:
		return max(lower, 0), nil
	case upper <= lower:
		return max(upper, 0), nil
	default:
		// The span can exceed an int64 when the bounds are far-off instants.
		return max(lower+time.Duration(random.Uint64N(uint64(upper-lower))), 0), nil
	}
}

func (b bound) of(object *objects.Object, now time.Time) (duration time.Duration, set bool, err error) {
	if b.from.cel != nil {
		duration, err = celDuration(b.from.cel, object)
		if err != nil {
			return 0, false, fmt.Errorf("%w; %w", err, ErrUndelayed)
		}
		return duration, true, nil
	}
	output, err := b.from.jq.first(object.Object)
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

func celDuration(from *celExpression, object *objects.Object) (time.Duration, error) {
	result, err := from.run(object)
	if err != nil {
		return 0, err
	}
	if text, ok := result.(types.String); ok {
		duration, err := time.ParseDuration(string(text))
		if err != nil {
			return 0, from.failed("%q is not a duration such as 1.5s", text)
		}
		return duration, nil
	}
	if nanoseconds, ok := number(result); ok && !math.IsNaN(nanoseconds) {
		const longest = 1 << 62
		return time.Duration(max(min(nanoseconds, longest), -longest)), nil
	}
	return 0, from.failed("the result is a %s, not a duration or a number of nanoseconds", result.Type().TypeName())
}
