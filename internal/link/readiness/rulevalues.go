package readiness

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"
)

// node shows a JSON object to a rule, read-only and without copying it. A missing field is an empty
// node, which is false and iterates over nothing, so obj.status.a.b needs no checks on the way.
type node struct{ fields fields }

func toStarlark(value any) starlark.Value {
	if n, ok := whole(value); ok {
		return starlark.MakeInt64(n)
	}
	switch v := value.(type) {
	case string:
		return starlark.String(v)
	case bool:
		return starlark.Bool(v)
	case float64:
		return starlark.Float(v)
	case map[string]any:
		return node{v}
	case []any:
		items := make(starlark.Tuple, len(v))
		for i, item := range v {
			items[i] = toStarlark(item)
		}
		return items
	}
	return node{}
}

func (n node) String() string        { return "" }
func (n node) Type() string          { return "object" }
func (n node) Freeze()               {}
func (n node) Truth() starlark.Bool  { return len(n.fields) > 0 }
func (n node) Hash() (uint32, error) { return 0, nil }
func (n node) Len() int              { return len(n.fields) }
func (n node) AttrNames() []string   { return n.fields.keys() }

func (n node) Attr(name string) (starlark.Value, error) { return toStarlark(n.fields[name]), nil }

// Get serves node["key"]. Every key is found, so rules test a field's truth and not `in`.
func (n node) Get(key starlark.Value) (starlark.Value, bool, error) {
	name, _ := starlark.AsString(key)
	return toStarlark(n.fields[name]), true, nil
}

func (n node) Iterate() starlark.Iterator {
	var keys starlark.Tuple
	for _, key := range n.fields.keys() {
		keys = append(keys, starlark.String(key))
	}
	return keys.Iterate()
}

// Cmp makes missing fields equal to each other. Without it, Starlark would compare the maps and panic.
func (n node) Cmp(other starlark.Value, _ int) (int, error) {
	if !n.Truth() && !other.Truth() {
		return 0, nil
	}
	return 0, errors.New("objects cannot be compared")
}

// ruling is what a rule returns.
type ruling Result

func (r ruling) String() string        { return r.Message }
func (r ruling) Type() string          { return "verdict" }
func (r ruling) Freeze()               {}
func (r ruling) Truth() starlark.Bool  { return true }
func (r ruling) Hash() (uint32, error) { return 0, errors.New("a verdict cannot be a key") }

func ruleBuiltins() starlark.StringDict {
	builtins := starlark.StringDict{
		"condition": starlark.NewBuiltin("condition", findCondition),
		"APPLIED":   ruling(verdict(Ready, readyOnceApplied)),
	}
	for _, v := range []Verdict{Ready, Waiting, Failing, Failed} {
		builtins[string(v)] = starlark.NewBuiltin(string(v), makeRuling)
	}
	return builtins
}

// makeRuling serves ready(...), waiting(...), failing(...) and failed(...). The arguments, strings
// and conditions, make up the message; missing fields are left out.
func makeRuling(_ *starlark.Thread, fn *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	var parts []string
	for _, arg := range args {
		switch v := arg.(type) {
		case starlark.String:
			parts = append(parts, string(v))
		case node:
			parts = append(parts, readCondition(v.fields, "").String())
		}
	}
	return ruling(verdict(Verdict(fn.Name()), parts...)), nil
}

// findCondition serves condition(status, type), which gives the latest condition of that type.
func findCondition(_ *starlark.Thread, fn *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var (
		status node
		kind   string
	)
	if err := starlark.UnpackPositionalArgs(fn.Name(), args, kwargs, 2, &status, &kind); err != nil {
		return nil, fmt.Errorf("reading conditions: %w", err)
	}
	c, found := conditionsOf(status.fields).get(kind)
	if !found {
		return node{}, nil
	}
	return node{fields{"type": c.kind, "status": c.status, "reason": c.reason, "message": c.message, "severity": c.severity}}, nil
}
