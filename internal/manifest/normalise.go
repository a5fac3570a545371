package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"
)

// normaliser turns decoded values into the few types that unstructured objects hold.
type normaliser struct {
	// budget is the number of bytes left, so that aliases cannot multiply a small file.
	budget int
}

func (n *normaliser) normalise(value any, depth int) (any, error) {
	if depth > MaxDepth {
		return nil, fmt.Errorf("nested deeper than the limit of %d levels; flatten it", MaxDepth)
	}
	if n.budget--; n.budget < 0 {
		return nil, fmt.Errorf("its aliases expand past the limit of %d MiB; split it", MaxBytes>>20)
	}
	switch value := value.(type) {
	case map[any]any:
		return normaliseMap(n, value, depth)
	case map[string]any:
		return normaliseMap(n, value, depth)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			var err error
			if items[i], err = n.normalise(item, depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	case string:
		n.budget -= len(value)
		return value, nil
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

func normaliseMap[K comparable](n *normaliser, pairs map[K]any, depth int) (any, error) {
	fields := make(map[string]any, len(pairs))
	for key, value := range pairs {
		name := fmt.Sprint(key)
		if _, taken := fields[name]; taken {
			return nil, fmt.Errorf("the key %q is written in two ways; keep one", name)
		}
		n.budget -= len(name)
		var err error
		if fields[name], err = n.normalise(value, depth+1); err != nil {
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
