package language

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// Subject is what a usage or a metric is about: a node, a pod on it, or a container of that.
type Subject struct {
	Node, Pod *objects.Object
	// Container is an item of the pod's spec.
	Container map[string]any
}

// Meter answers the functions that only metrics have.
type Meter interface {
	Usage(subject Subject, resource string) float64
	CumulativeUsage(subject Subject, resource string) float64
	StartedContainers(node string) int
}

// Dimension says how much of a Subject an expression may read.
type Dimension int

// Each has the variables of those before it too.
const (
	OfNode Dimension = iota
	OfPod
	OfContainer
)

var (
	nodeType      = reflect.TypeFor[corev1.Node]()
	podType       = reflect.TypeFor[corev1.Pod]()
	containerType = reflect.TypeFor[corev1.Container]()
)

// Measure is a CEL expression over a Subject.
type Measure struct{ celExpression }

// CompileUsage leaves out a Meter's functions, since a usage that asked for one would never end.
func CompileUsage(field, text string) (*Measure, error) {
	return compileMeasure(field, text, OfContainer, nil, numberTypes)
}

// CompileMetric is for a metric's value.
func CompileMetric(field, text string, dimension Dimension) (*Measure, error) {
	return compileMeasure(field, text, dimension, meterFunctions(), numberTypes)
}

// CompileLabel is for the value of a metric's label.
func CompileLabel(field, text string, dimension Dimension) (*Measure, error) {
	return compileMeasure(field, text, dimension, meterFunctions(), []*cel.Type{cel.StringType})
}

var numberTypes = []*cel.Type{cel.DoubleType, cel.IntType, cel.UintType, cel.BoolType, cel.DurationType}

func compileMeasure(field, text string, dimension Dimension, functions []cel.EnvOption, want []*cel.Type) (*Measure, error) {
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("%s: a CEL expression is required", field)
	}
	variables := []cel.EnvOption{
		cel.Variable("node", declaredType(nodeType)), cel.Variable("pod", declaredType(podType)), cel.Variable("container", declaredType(containerType)),
	}
	m := &Measure{celExpression{field: field}}
	env, err := celEnvironment()
	if err == nil {
		env, err = env.Extend(append(functions, variables[:dimension+1]...)...)
	}
	if err == nil {
		err = m.compileIn(env, text, want...)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: bad CEL expression %q: %w", field, text, err)
	}
	return m, nil
}

// metered is a node or a pod that leads its functions to the Meter.
type metered struct {
	record
	subject Subject
	meter   Meter
}

func (m *Measure) evaluate(subject Subject, meter Meter) (ref.Val, error) {
	variables := map[string]any{
		"node":      metered{record{subject.Node.Object, structs()[structName(nodeType)]}, Subject{Node: subject.Node}, meter},
		"container": celValue(subject.Container, containerType),
	}
	if subject.Pod != nil {
		variables["pod"] = metered{record{subject.Pod.Object, structs()[structName(podType)]}, Subject{Node: subject.Node, Pod: subject.Pod}, meter}
	}
	return m.runWith(variables)
}

// Number runs the expression. A usage needs no meter.
func (m *Measure) Number(subject Subject, meter Meter) (float64, error) {
	result, err := m.evaluate(subject, meter)
	if err != nil {
		return 0, err
	}
	if truth, isBool := result.(types.Bool); isBool {
		return map[types.Bool]float64{types.True: 1}[truth], nil
	}
	value, isNumber := number(result)
	if !isNumber || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, m.failed("the result is %v, a %s, and not a finite number or a Quantity", result.Value(), result.Type().TypeName())
	}
	return value, nil
}

// Text runs the expression of a label.
func (m *Measure) Text(subject Subject, meter Meter) (string, error) {
	result, err := m.evaluate(subject, meter)
	if err != nil {
		return "", err
	}
	text, isText := result.(types.String)
	if !isText {
		return "", m.failed("the result is a %s, not a string", result.Type().TypeName())
	}
	return string(text), nil
}

func meterFunctions() []cel.EnvOption {
	return append(startedContainers(), usageFunction("Usage", Meter.Usage), usageFunction("CumulativeUsage", Meter.CumulativeUsage))
}

func usageFunction(name string, read func(Meter, Subject, string) float64) cel.EnvOption {
	binding := cel.FunctionBinding(func(args ...ref.Val) ref.Val {
		of, ok := args[0].(metered)
		if !ok {
			return types.NewErr("%s takes node or pod", name)
		}
		if len(args) == 3 {
			of.subject.Container = objects.Find(Containers(of.subject.Pod), "name", fmt.Sprint(args[2].Value()))
			if of.subject.Container == nil {
				return types.Double(0)
			}
		}
		return types.Double(read(of.meter, of.subject, fmt.Sprint(args[1].Value())))
	})
	var overloads []cel.FunctionOpt
	node, pod := declaredType(nodeType), declaredType(podType)
	for i, arguments := range [][]*cel.Type{{node, cel.StringType}, {pod, cel.StringType}, {pod, cel.StringType, cel.StringType}} {
		overloads = append(overloads,
			cel.Overload(fmt.Sprint(name, "_function", i), arguments, cel.DoubleType, binding),
			cel.MemberOverload(fmt.Sprint(name, "_method", i), arguments, cel.DoubleType, binding))
	}
	return cel.Function(name, overloads...)
}

// startedContainers passes the variable node along with the argument, which may be a mere name.
func startedContainers() []cel.EnvOption {
	const inner = "@started"
	count := func(scope, argument ref.Val) ref.Val {
		own, ok := scope.(metered)
		switch node := argument.(type) {
		case types.String:
			if ok {
				return types.Int(own.meter.StartedContainers(string(node)))
			}
		case metered:
			return types.Double(node.meter.StartedContainers(node.subject.Node.GetName()))
		}
		return types.NewErr("StartedContainersTotal takes node, or a node's name")
	}
	expand := func(factory cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
		return factory.NewCall(inner, factory.NewIdent("node"), append(args, target)[0]), nil
	}
	options := []cel.EnvOption{cel.Function(inner, cel.Overload(inner, []*cel.Type{cel.DynType, cel.DynType}, cel.DynType, cel.BinaryBinding(count)))}
	for _, name := range []string{"StartedContainersTotal", "startedContainersTotal"} {
		options = append(options, cel.Macros(cel.GlobalMacro(name, 1, expand), cel.ReceiverMacro(name, 0, expand)))
	}
	return options
}

// Containers returns those of a pod's spec, with the init containers first.
func Containers(pod *objects.Object) []any {
	return slices.Concat(objects.List(pod.Object, "spec", "initContainers"), objects.List(pod.Object, "spec", "containers"))
}
