package language

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// Choose draws one of the Stages that match an object, or returns nil. A Stage that cannot be evaluated is passed to
// failed and takes no part.
func Choose(stages []*Stage, object *objects.Object, random *rand.Rand, failed func(*Stage, error)) *Stage {
	var matches []*Stage
	for _, stage := range stages {
		if ok, err := stage.Matches(object); err != nil {
			failed(stage, err)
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
		}
		if share < 0 {
			continue
		}
		usable = append(usable, stage)
		// Each Stage displaces the winner so far with the chance share/total, which makes the draw proportional.
		if total += share; share > 0 && random.Float64()*total < share {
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

func (c *compiler) source(field string, spec *v1alpha1.Source) *query {
	switch {
	case spec == nil:
		return nil
	case spec.CEL != nil:
		c.refuseCEL(field)
		return nil
	case spec.JQ != nil:
		return c.query(field+".jq.expression", spec.JQ.Expression)
	default:
		return c.query(field+".expressionFrom", spec.ExpressionFrom)
	}
}

type weight struct {
	static int64
	from   *query
}

const unusable = -1

// of returns a negative number when the weight is unusable.
func (w weight) of(object *objects.Object) (float64, error) {
	output, err := w.from.first(object.Object)
	if _, isInt := output.(int); isInt {
		// kwok reads an object's numbers as floats and ignores integers that jq makes. Only a run over floats tells
		// `.spec.replicas * 2`, which counts, from `length`, which does not.
		output, err = w.from.first(withFloats(object.Object).(map[string]any))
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
		if math.IsNaN(value) {
			return unusable, nil
		}
		return math.Trunc(min(value, math.MaxInt64)), nil
	default:
		return float64(w.static), nil
	}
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
