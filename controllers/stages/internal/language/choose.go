package language

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/google/cel-go/common/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// Choose draws one of the Stages that match an object, or returns nil. A Stage that cannot be evaluated is passed to
// failed and takes no part; if the fault is in CEL, then as in kwok no Stage is chosen.
func Choose(stages []*Stage, object *objects.Object, random *rand.Rand, failed func(*Stage, error)) *Stage {
	var matches []*Stage
	for _, stage := range stages {
		if ok, err := stage.Matches(object); err != nil {
			failed(stage, err)
			if isCELError(err) {
				return nil
			}
		} else if ok {
			matches = append(matches, stage)
		}
	}
	switch len(matches) {
	case 0:
		return nil
	case 1:
		return matches[0]
	}

	var usable []*Stage
	var winner *Stage
	total := 0.0
	for _, stage := range matches {
		share, err := stage.weight.of(object)
		if err != nil {
			failed(stage, err)
			if isCELError(err) {
				return nil
			}
		}
		if share < 0 {
			continue
		}
		usable = append(usable, stage)
		// Each Stage displaces the winner so far with the chance share/total, which makes the draw proportional.
		total += share
		if share > 0 && random.Float64()*total < share {
			winner = stage
		}
	}
	if winner != nil {
		return winner
	}
	if len(usable) == 0 {
		usable = matches
	}
	return usable[random.IntN(len(usable))]
}

type weight struct {
	static int64
	from   source
}

const unusable = -1

// of returns a negative number when the weight is unusable.
func (w weight) of(object *objects.Object) (float64, error) {
	if w.from.cel != nil {
		return celWeight(w.from.cel, object)
	}
	output, err := w.from.jq.first(object.Object)
	if _, isInt := output.(int); isInt {
		// kwok reads an object's numbers as floats and ignores integers that jq makes. Only a run over floats tells
		// `.spec.replicas * 2`, which counts, from `length`, which does not.
		output, err = w.from.jq.first(withFloats(object.Object).(map[string]any))
	}
	if err != nil {
		return unusable, err
	}
	switch value := withFloats(output).(type) {
	case string:
		if parsed, err := strconv.ParseInt(value, 0, 64); err == nil {
			return float64(parsed), nil
		}
		return unusable, nil
	case float64:
		return truncated(value), nil
	default:
		return float64(w.static), nil
	}
}

func celWeight(from *celExpression, object *objects.Object) (float64, error) {
	result, err := from.run(object)
	if err != nil {
		return unusable, err
	}
	if flag, ok := result.(types.Bool); ok {
		if flag {
			return 1, nil
		}
		return 0, nil
	}
	if share, ok := number(result); ok {
		return truncated(share), nil
	}
	return unusable, from.failed("the result is a %s, not a number", result.Type().TypeName())
}

func truncated(share float64) float64 {
	if math.IsNaN(share) {
		return unusable
	}
	return math.Trunc(min(share, math.MaxInt64))
}

func withFloats(value any) any {
	switch typed := value.(type) {
	case json.Number:
		number, _ := typed.Float64()
		return number
	case map[string]any:
		fields := make(map[string]any, len(typed))
		for key, field := range typed {
			fields[key] = withFloats(field)
		}
		return fields
	case []any:
		items := make([]any, len(typed))
		for i, item := range typed {
			items[i] = withFloats(item)
		}
		return items
	default:
		return value
	}
}
