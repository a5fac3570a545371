package readiness

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// fields is a JSON object of unknown shape. Whatever is missing or of another type reads as a zero value.
type fields map[string]any

func (f fields) child(path ...string) fields {
	for _, key := range path {
		f, _ = f[key].(map[string]any)
	}
	return f
}

// children returns the objects in a list.
func (f fields) children(key string) []fields {
	return itemsOf(f[key], func(item map[string]any) fields { return item })
}

// texts returns the strings in a list.
func (f fields) texts(key string) []string {
	return itemsOf(f[key], func(item string) string { return item })
}

func itemsOf[Out, In any](value any, convert func(In) Out) []Out {
	items, _ := value.([]any)
	var out []Out
	for _, item := range items {
		if typed, ok := item.(In); ok {
			out = append(out, convert(typed))
		}
	}
	return out
}

// text returns the first of keys that holds a string which is not empty.
func (f fields) text(keys ...string) string {
	for _, key := range keys {
		if text, _ := f[key].(string); text != "" {
			return text
		}
	}
	return ""
}

// count reads the first of the keys that holds a whole number, or a string of its digits.
func (f fields) count(keys ...string) (int64, bool) {
	for _, key := range keys {
		if n, ok := whole(f[key]); ok {
			return n, true
		}
		text, _ := f[key].(string)
		if n, err := strconv.ParseUint(text, 10, 31); err == nil {
			return int64(n), true
		}
	}
	return 0, false
}

// keys are sorted, so that a verdict never depends on the order of a map.
func (f fields) keys() []string { return slices.Sorted(maps.Keys(f)) }

// whole reads a whole number, however a decoder typed it.
func whole(value any) (int64, bool) {
	switch n := value.(type) {
	case int64:
		return n, true
	case int:
		return int64(n), true
	case int32:
		return int64(n), true
	case float64:
		if n == math.Trunc(n) && math.Abs(n) <= 1<<53 {
			return int64(n), true
		}
	case json.Number:
		parsed, err := strconv.ParseInt(string(n), 10, 64)
		return parsed, err == nil
	}
	return 0, false
}

// truth reads a boolean, or a string that spells one.
func truth(value any) (is, known bool) {
	switch v := value.(type) {
	case bool:
		return v, true
	case string:
		is = strings.EqualFold(v, "true")
		return is, is || strings.EqualFold(v, "false")
	}
	return false, false
}

// blank reports whether a value holds nothing but empty strings, lists and objects.
func blank(value any) bool {
	switch v := value.(type) {
	case nil:
		return true
	case string:
		return v == ""
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !blank(item) })
	case map[string]any:
		for _, item := range v {
			if !blank(item) {
				return false
			}
		}
		return true
	}
	return false
}

// withIntegers copies a value for a library that knows only one type of whole number.
func withIntegers[Int int | int64](value any) any {
	if n, ok := whole(value); ok {
		return Int(n)
	}
	switch v := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(v))
		for key, item := range v {
			copied[key] = withIntegers[Int](item)
		}
		return copied
	case []any:
		copied := make([]any, len(v))
		for i, item := range v {
			copied[i] = withIntegers[Int](item)
		}
		return copied
	case string, bool, float64, json.Number:
		return v
	}
	return nil
}
