package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"
)

// normalise turns decoded values into the few types that unstructured objects hold.
func normalise(value any, depth int) (any, error) {
	if depth > MaxDepth {
		return nil, fmt.Errorf("nested deeper than the limit of %d levels; flatten it", MaxDepth)
	}
	switch value := value.(type) {
	case map[any]any:
		return normaliseMap(value, depth)
	case map[string]any:
		return normaliseMap(value, depth)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			var err error
			items[i], err = normalise(item, depth+1)
			if err != nil {
				return nil, err
			}
		}
		return items, nil
	case int:
		return int64(value), nil
	case uint64:
		return float64(value), nil
	case float64:
		return normaliseFloat(value)
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return whole, nil
		}
		float, _ := value.Float64() // out of range gives an infinity, which is refused
		return normaliseFloat(float)
	case time.Time:
		return value.Format(time.RFC3339Nano), nil
	}
	return value, nil
}

func normaliseMap[K comparable](pairs map[K]any, depth int) (any, error) {
	fields := make(map[string]any, len(pairs))
	for key, value := range pairs {
		name := fmt.Sprint(key)
		if _, taken := fields[name]; taken {
			return nil, errors.New(`a key is written in two ways, as in 1 and "1"; keep one`)
		}
		var err error
		fields[name], err = normalise(value, depth+1)
		if err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// normaliseFloat makes 3.0 the integer 3, as a trip through JSON would.
func normaliseFloat(value float64) (any, error) {
	if math.IsInf(value, 0) || math.IsNaN(value) {
		return nil, errors.New("holds a number that JSON cannot carry, such as .inf or .nan; put it in quotes")
	}
	if value == math.Trunc(value) && math.Abs(value) < 1<<63 {
		return int64(value), nil
	}
	return value, nil
}
