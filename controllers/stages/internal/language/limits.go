package language

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync/atomic"
	"text/template"
	"text/template/parse"
	"time"
)

const (
	// maxRunTime bounds one run of an expression or template whose steps are few but slow.
	maxRunTime = 2 * time.Second
	// shortRunTime replaces it after a slow run was cut off, so that many objects with that fault do not tie up the
	// workers.
	shortRunTime = 100 * time.Millisecond

	maxIterations = 100_000
	maxCalls      = 1000
)

// runTimeout is the time that one expression or template gets for a run.
type runTimeout struct{ shortened atomic.Bool }

func (t *runTimeout) shorten() { t.shortened.Store(true) }

func (t *runTimeout) limit() time.Duration {
	if t.shortened.Load() {
		return shortRunTime
	}
	return maxRunTime
}

// text/template cannot be interrupted, except by its writer. So each iteration of a loop and each call of a template
// writes one of these marks, which the writer knows by its address, counts and drops.
var iterationMark, callMark = []byte{'t'}, []byte{'c'}

func markLoops(parsed *template.Template) {
	for _, defined := range parsed.Templates() {
		if defined.Tree != nil {
			markList(defined.Root, callMark)
		}
	}
}

func markList(list *parse.ListNode, mark []byte) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch branch := node.(type) {
		case *parse.IfNode:
			markList(branch.List, nil)
			markList(branch.ElseList, nil)
		case *parse.WithNode:
			markList(branch.List, nil)
			markList(branch.ElseList, nil)
		case *parse.RangeNode:
			markList(branch.List, iterationMark)
			markList(branch.ElseList, nil)
		}
	}
	if mark != nil {
		list.Nodes = slices.Insert(list.Nodes, 0, parse.Node(&parse.TextNode{NodeType: parse.NodeText, Text: mark}))
	}
}

// meter follows one run of a template.
type meter struct {
	timeout           *runTimeout
	start             time.Time
	iterations, calls int
}

// count reports whether text is a mark, and fails once the run has gone on for too long.
func (m *meter) count(text []byte) (isMark bool, err error) {
	switch {
	case len(text) != 1:
		return false, nil
	case &text[0] == &iterationMark[0]:
		m.iterations++
	case &text[0] == &callMark[0]:
		m.calls++
	default:
		return false, nil
	}
	switch limit := m.timeout.limit(); {
	case m.iterations > maxIterations:
		err = fmt.Errorf("the template was cut off after %d turns of its loops", maxIterations)
	case m.calls > maxCalls:
		err = fmt.Errorf("the template was cut off after %d calls of templates", maxCalls)
	case time.Since(m.start) > limit:
		err = fmt.Errorf("the template was cut off after %s", limit)
		m.timeout.shorten()
	}
	return true, err
}

var errTooLarge = fmt.Errorf("cut off, because the result would exceed %d items or %d MiB", maxIterations, maxRendered>>20)

// bounded guards those functions that could use up all memory in one call, or in a few that feed on each other.
func bounded(functions template.FuncMap) template.FuncMap {
	type arguments = []reflect.Value
	// A template turns a function's panic into an error.
	before := func(limit float64, size func(arguments) float64, names ...string) {
		for _, name := range names {
			functions[name] = around(functions[name], func(call func(arguments) arguments, in arguments) arguments {
				if size(in) > limit {
					panic(errTooLarge)
				}
				return call(in)
			})
		}
	}
	whole := func(value reflect.Value) float64 { return float64(value.Int()) }
	span := func(from, to, step float64) float64 { return math.Abs(to-from) / max(math.Abs(step), 1) }
	before(maxIterations, func(in arguments) float64 { return span(0, whole(in[0]), 1) }, "until")
	before(maxIterations, func(in arguments) float64 { return span(whole(in[0]), whole(in[1]), whole(in[2])) }, "untilStep")
	before(maxIterations, func(in arguments) float64 {
		switch at := func(i int) float64 { return whole(in[0].Index(i)) }; in[0].Len() {
		case 1:
			return span(1, at(0), 1)
		case 2:
			return span(at(0), at(1), 1)
		case 3:
			return span(at(0), at(2), at(1))
		}
		return 0
	}, "seq")
	before(maxRendered, func(in arguments) float64 { return whole(in[0]) * float64(in[1].Len()) }, "repeat")
	before(maxRendered, func(in arguments) float64 { return whole(in[0]) },
		"indent", "nindent", "randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes")

	for _, name := range []string{"cat", "concat", "join", "replace"} {
		functions[name] = around(functions[name], func(call func(arguments) arguments, in arguments) arguments {
			out := call(in)
			if out[0].Kind() == reflect.Interface && out[0].Elem().Len() > maxIterations || out[0].Kind() == reflect.String && out[0].Len() > maxRendered {
				panic(errTooLarge)
			}
			return out
		})
	}
	functions["print"] = func(values ...any) (string, error) { return shortEnough(fmt.Sprint(values...)) }
	functions["println"] = func(values ...any) (string, error) { return shortEnough(fmt.Sprintln(values...)) }
	functions["printf"] = func(format string, values ...any) (string, error) { return shortEnough(fmt.Sprintf(format, values...)) }
	functions["set"] = setAcyclic
	return functions
}

func around(function any, wrapper func(call func([]reflect.Value) []reflect.Value, in []reflect.Value) []reflect.Value) any {
	inner := reflect.ValueOf(function)
	call := inner.Call
	if inner.Type().IsVariadic() {
		call = inner.CallSlice
	}
	return reflect.MakeFunc(inner.Type(), func(in []reflect.Value) []reflect.Value { return wrapper(call, in) }).Interface()
}

func shortEnough(text string) (string, error) {
	if len(text) > maxRendered {
		return "", errTooLarge
	}
	return text, nil
}

// setAcyclic is Sprig's set. Printing a dict that holds itself would overflow the stack and end the process.
func setAcyclic(dict map[string]any, key string, value any) (map[string]any, error) {
	if holds(value, dict) {
		return nil, errors.New("a dict cannot hold itself; use deepCopy")
	}
	dict[key] = value
	return dict, nil
}

func holds(value any, dict map[string]any) bool {
	switch typed := value.(type) {
	case []any:
		return slices.ContainsFunc(typed, func(item any) bool { return holds(item, dict) })
	case map[string]any:
		if reflect.ValueOf(typed).Pointer() == reflect.ValueOf(dict).Pointer() {
			return true
		}
		for _, field := range typed {
			if holds(field, dict) {
				return true
			}
		}
	}
	return false
}
