package jq

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/itchyny/gojq"
)

// gojq cannot be stopped within a step, and one step can take all memory. So checks are written into the
// expression: on the size of whatever it builds, and on the cost of a few operations before they start.
// No expression can spell these names, so none can redefine them.
const (
	// checkSize passes its input on.
	checkSize = "%size"
	// checkCost takes a cost and an argument, and passes the argument on.
	checkCost = "%cost"
	operand   = "$%operand"
	target    = "$%path"
)

// callCosts are checked on a function's first argument or, if it has none, on its input.
var callCosts = map[string]cost{
	"join/1": joining, "split/1": splitting, "explode/0": exploding, "fromjson/0": parsing, "transpose/0": transposing,
	"indices/1": searching, "index/1": searching, "rindex/1": searching,
	"strftime/1": formattingTime, "strflocaltime/1": formattingTime,
	"setpath/2": settingPath, "fromstream/1": settingStreamed,
	"test/1": compilingPattern, "test/2": compilingPattern,
	"match/1": matchingAll, "match/2": matchingAll, "capture/1": matchingAll, "capture/2": matchingAll,
	"scan/1": matchingAll, "scan/2": matchingAll, "splits/1": matchingAll, "splits/2": matchingAll, "split/2": matchingAll,
	"sub/2": matchingAll, "sub/3": matchingAll, "gsub/2": matchingAll, "gsub/3": matchingAll,
}

// selecting are the everyday functions that build nothing, so a check of their result would only take time.
var selecting = []string{"select/1", "empty/0", "not/0", "first/0", "first/1", "last/0", "limit/2", "recurse/0", "recurse/1", "getpath/1", "range/1", "range/2"}

var builtins = sync.OnceValue(func() []any {
	query, _ := gojq.Parse("builtins") // a constant
	names, _ := query.Run(nil).Next()
	return list(names)
})

func addChecks(query *gojq.Query) { rewrite(reflect.ValueOf(query)) }

// rewrite changes a syntax tree from its leaves up, so it never meets a check of its own.
func rewrite(node reflect.Value) {
	switch node.Kind() {
	case reflect.Slice:
		for i := range node.Len() {
			rewrite(node.Index(i))
		}
	case reflect.Pointer:
		if node.IsNil() {
			return
		}
		for i := range node.Elem().NumField() {
			rewrite(node.Elem().Field(i))
		}
		switch typed := node.Interface().(type) {
		case *gojq.Query:
			checkOperator(typed)
		case *gojq.Term:
			checkTerm(typed)
		case *gojq.Func:
			typed.Name = hideInternal(typed.Name)
		case *gojq.FuncDef:
			typed.Name = hideInternal(typed.Name)
			for i, name := range typed.Args {
				typed.Args[i] = hideInternal(name)
			}
		}
	}
}

// hideInternal keeps gojq's unchecked functions, such as _multiply, out of reach, while an expression's own _helper still works.
func hideInternal(name string) string {
	if strings.HasPrefix(name, "_") {
		return name + "'"
	}
	return name
}

func checkOperator(query *gojq.Query) {
	left, right := query.Left, query.Right
	var checked *gojq.Query
	switch query.Op {
	case gojq.OpAdd:
		checked = binary(left, gojq.OpAdd, right)
	case gojq.OpMul:
		checked = bind(right, operand, pipe(left, applyOperand(gojq.OpMul, repeating)))
	case gojq.OpDiv:
		checked = bind(right, operand, pipe(left, applyOperand(gojq.OpDiv, splitting)))
	case gojq.OpUpdateMul:
		checked = bind(right, operand, modify(left, applyOperand(gojq.OpMul, repeating)))
	case gojq.OpUpdateDiv:
		checked = bind(right, operand, modify(left, applyOperand(gojq.OpDiv, splitting)))
	case gojq.OpModify:
		checked = modify(left, right)
	case gojq.OpAssign, gojq.OpUpdateAdd, gojq.OpUpdateSub, gojq.OpUpdateMod, gojq.OpUpdateAlt:
		checked = binary(checkedPaths(left), query.Op, right)
	default:
		return
	}
	*query = gojq.Query{FuncDefs: query.FuncDefs, Term: group(pipe(checked, call(checkSize)))}
}

func applyOperand(operator gojq.Operator, c cost) *gojq.Query {
	return binary(identity(), operator, costing(c, call(operand)))
}

// modify checks what update is given, since earlier updates may have put one value in many places of it.
func modify(paths, update *gojq.Query) *gojq.Query {
	return binary(checkedPaths(paths), gojq.OpModify, pipe(call(checkSize), update))
}

func checkedPaths(paths *gojq.Query) *gojq.Query {
	return bind(call("path", paths), target, call("getpath", costing(settingPath, call(target))))
}

func checkTerm(term *gojq.Term) {
	bare := *term
	bare.SuffixList = nil
	checked := &gojq.Query{Term: &bare}
	switch term.Type {
	case gojq.TermTypeArray, gojq.TermTypeObject, gojq.TermTypeFormat:
	case gojq.TermTypeString:
		if term.Str.Queries == nil {
			return
		}
	case gojq.TermTypeFunc:
		signature := term.Func.Name + "/" + strconv.Itoa(len(term.Func.Args))
		if slices.Contains(selecting, signature) || !slices.Contains(builtins(), any(signature)) {
			return
		}
		checked = checkCall(signature, term.Func)
	default:
		return
	}
	suffixes := term.SuffixList
	*term = *group(pipe(checked, call(checkSize)))
	term.SuffixList = suffixes
}

func checkCall(signature string, function *gojq.Func) *gojq.Query {
	args := function.Args
	// These use a value that they have built themselves, and that no check has seen.
	switch signature {
	case "pick/1":
		args[0] = checkedPaths(args[0])
	case "add/1":
		collected := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeArray, Array: &gojq.Array{Query: args[0]}}}
		each := identity()
		each.Term.SuffixList = []*gojq.Suffix{{Iter: true}}
		args[0] = pipe(collected, pipe(call(checkSize), each))
	case "walk/1":
		args[0] = pipe(call(checkSize), args[0])
	case "sub/2", "sub/3", "gsub/2", "gsub/3":
		args[1] = pipe(call(checkSize), args[1])
	}
	c, costly := callCosts[signature]
	switch {
	case costly && len(args) == 0:
		return pipe(costing(c, identity()), call(function.Name))
	case costly:
		args[0] = costing(c, args[0])
	}
	return call(function.Name, args...)
}

func costing(c cost, argument *gojq.Query) *gojq.Query {
	return call(checkCost, &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeNumber, Number: strconv.Itoa(int(c))}}, argument)
}

func identity() *gojq.Query { return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIdentity}} }

func call(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

func group(query *gojq.Query) *gojq.Term { return &gojq.Term{Type: gojq.TermTypeQuery, Query: query} }

func binary(left *gojq.Query, operator gojq.Operator, right *gojq.Query) *gojq.Query {
	return &gojq.Query{Left: left, Op: operator, Right: right}
}

func pipe(left, right *gojq.Query) *gojq.Query { return binary(left, gojq.OpPipe, right) }

// bind is `source as $name | body`.
func bind(source *gojq.Query, name string, body *gojq.Query) *gojq.Query {
	bound := pipe(source, body)
	bound.Patterns = []*gojq.Pattern{{Name: name}}
	return bound
}
