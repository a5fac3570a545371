package language

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// maxCost is the API server's own limit on one CEL expression.
const maxCost = 1_000_000

// celExpression is a compiled CEL expression.
type celExpression struct {
	field string
	code  cel.Program
	// self is the Go type of a Pod or a Node, and nil for other kinds.
	self    reflect.Type
	timeout runTimeout
}

// celEnvironment is built when the first Stage asks for it.
var celEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	registry, err := types.NewRegistry()
	if err != nil {
		return nil, err
	}
	return cel.NewEnv(append(celFunctions(), cel.CustomTypeProvider(structProvider{registry}), cel.CrossTypeNumericComparisons(true))...)
})

var comparesWithNull = regexp.MustCompile(`[!=]=\s*null\b|\bnull\s*[!=]=`)

// celExpression compiles an expression. If want is given, a result that is certain to be of another type is refused.
func (c *compiler) celExpression(field, text string, want *cel.Type) *celExpression {
	field += ".cel.expression"
	if strings.TrimSpace(text) == "" {
		c.refuse(field, "a CEL expression is required")
		return nil
	}
	compiled := &celExpression{field: field}
	switch c.kind {
	case Pod:
		compiled.self = reflect.TypeFor[corev1.Pod]()
	case Node:
		compiled.self = reflect.TypeFor[corev1.Node]()
	}
	if compiled.self != nil && comparesWithNull.MatchString(text) {
		c.warn(field, "no field of a Pod or Node is ever null; test it with has()")
	}
	if err := compiled.compile(text, want); err != nil {
		c.refuse(field, "bad CEL expression %q: %v", text, err)
	}
	return compiled
}

func (e *celExpression) compile(text string, want *cel.Type) error {
	env, err := celEnvironment()
	if err == nil {
		env, err = env.Extend(cel.Variable("self", declaredType(e.self)))
	}
	if err != nil {
		return err
	}
	if want == nil {
		return e.compileIn(env, text)
	}
	return e.compileIn(env, text, want)
}

// compileIn refuses a result that is certain to be of none of the wanted types, if there are any.
func (e *celExpression) compileIn(env *cel.Env, text string, want ...*cel.Type) (err error) {
	checked, issues := env.Compile(text)
	if problems := issues.Errors(); len(problems) > 0 {
		first := problems[0]
		return fmt.Errorf("%d:%d: %s", first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	if got := checked.OutputType(); len(want) > 0 && !slices.ContainsFunc(want, got.IsAssignableType) {
		return fmt.Errorf("it gives a %s, not a %s", got, want[0])
	}
	e.code, err = env.Program(checked, cel.CostLimit(maxCost), cel.InterruptCheckFrequency(16), cel.OptimizeRegex(interpreter.MatchesRegexOptimization))
	return err
}

// celError is a failed run of a CEL expression.
type celError struct{ error }

func isCELError(err error) bool { return errors.As(err, new(celError)) }

func (e *celExpression) failed(format string, args ...any) error {
	return celError{fmt.Errorf("%s: %s", e.field, fmt.Sprintf(format, args...))}
}

func (e *celExpression) run(object *objects.Object) (ref.Val, error) {
	return e.runWith(map[string]any{"self": celValue(object.Object, e.self)})
}

func (e *celExpression) runWith(variables map[string]any) (ref.Val, error) {
	limit := e.timeout.limit()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	result, _, err := e.code.ContextEval(ctx, variables)
	var cancelled interpreter.EvalCancelledError
	switch {
	case err == nil:
		return result, nil
	case errors.As(err, &cancelled) && cancelled.Cause == interpreter.CostLimitExceeded:
		e.timeout.shorten()
		return nil, e.failed("the CEL expression was cut off at a cost of %d", maxCost)
	case ctx.Err() != nil:
		e.timeout.shorten()
		return nil, e.failed("the CEL expression was cut off after %s", limit)
	case strings.HasPrefix(err.Error(), "no such key"):
		return nil, e.failed("%v; guard it with has()", err)
	}
	return nil, e.failed("%v", err)
}

func (e *celExpression) holds(object *objects.Object) (bool, error) {
	result, err := e.run(object)
	if err != nil {
		return false, err
	}
	if _, ok := result.(types.Bool); !ok {
		return false, e.failed("the result is a %s, not true or false", result.Type().TypeName())
	}
	return result == types.True, nil
}

// number reads a number of any type, or a duration as nanoseconds.
func number(value ref.Val) (float64, bool) {
	switch typed := value.(type) {
	case types.Int:
		return float64(typed), true
	case types.Uint:
		return float64(typed), true
	case types.Double:
		return float64(typed), true
	case types.Duration:
		return float64(typed.Duration), true
	case quantity:
		return Float(typed.amount), true
	}
	return 0, false
}

func celFunctions() []cel.EnvOption {
	nullary := func(name string, result *cel.Type, body func() ref.Val) cel.EnvOption {
		return cel.Function(name, cel.Overload(name, nil, result, cel.FunctionBinding(func(...ref.Val) ref.Val { return body() })))
	}
	alsoMethod := func(name string, argument, result *cel.Type, body func(ref.Val) ref.Val) cel.EnvOption {
		return cel.Function(name,
			cel.Overload(name+"_function", []*cel.Type{argument}, result, cel.UnaryBinding(body)),
			cel.MemberOverload(name+"_method", []*cel.Type{argument}, result, cel.UnaryBinding(body)))
	}
	conversion := func(to *cel.Type) cel.EnvOption {
		return cel.Function(to.TypeName(), cel.Overload("quantity_to_"+to.TypeName(), []*cel.Type{quantityType}, to,
			cel.UnaryBinding(func(value ref.Val) ref.Val { return value.ConvertToType(to) })))
	}
	return []cel.EnvOption{
		nullary("Now", cel.TimestampType, func() ref.Val { return types.Timestamp{Time: time.Now()} }),
		nullary("Rand", cel.DoubleType, func() ref.Val { return types.Double(rand.Float64()) }),
		alsoMethod("UnixSecond", cel.TimestampType, cel.DoubleType, unixSecond),
		alsoMethod("SinceSecond", cel.DynType, cel.DoubleType, sinceSecond),
		// A dyn result lets the standard operators through to the quantity's own arithmetic.
		alsoMethod("Quantity", cel.StringType, cel.DynType, func(text ref.Val) ref.Val { return parseQuantity(fmt.Sprint(text.Value())) }),
		conversion(cel.DoubleType), conversion(cel.IntType), conversion(cel.StringType),
	}
}

func unixSecond(value ref.Val) ref.Val {
	instant, ok := value.(types.Timestamp)
	if !ok {
		return types.MaybeNoSuchOverloadErr(value)
	}
	return types.Double(float64(instant.Unix()) + float64(instant.Nanosecond())/1e9)
}

func sinceSecond(value ref.Val) ref.Val {
	for _, key := range []types.String{"metadata", "creationTimestamp"} {
		fields, ok := value.(traits.Indexer)
		if !ok {
			return types.NewErr("SinceSecond takes an object, such as self")
		}
		value = fields.Get(key)
	}
	created, ok := value.ConvertToType(types.TimestampType).(types.Timestamp)
	if !ok {
		return types.NewErr("SinceSecond takes an object that has a creationTimestamp")
	}
	return types.Double(time.Since(created.Time).Seconds())
}
