// Package language compiles Stages and evaluates them against objects. It decides what to send, and sends nothing.
package language

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
)

// The kinds that have functions and defaults of their own, as Stage.Kind spells them.
var (
	Pod   = schema.GroupVersionKind{Version: "v1", Kind: "pod"}
	Claim = schema.GroupVersionKind{Version: "v1", Kind: "persistentvolumeclaim"}
	Node  = schema.GroupVersionKind{Version: "v1", Kind: "node"}
)

// Stage is a compiled Stage. It is safe for concurrent use.
type Stage struct {
	Name string
	// Kind is the kind acted on, with its name in lower case.
	Kind      schema.GroupVersionKind
	Actions   []Action
	Immediate bool
	// Builtin is set on the Stages that come with the controller.
	Builtin bool
	// Warnings are about parts that are valid but unlikely to do what their author meant.
	Warnings []string

	selector *selector
	weight   weight
	delay    delay
	// program, if set, replaces the selector and the delay.
	program Program
}

// Options say what a Stage may do.
type Options struct {
	// HostFunctions lets templates read the process's environment and look up host names.
	HostFunctions bool
}

// Compile checks and compiles a Stage. The error names every bad field.
func Compile(stage *v1alpha1.Stage, options Options) (*Stage, error) {
	spec := stage.Spec
	c := &compiler{options: options}
	c.kind = c.resourceRef(spec.ResourceRef)
	compiled := &Stage{
		Name:      stage.Name,
		Kind:      c.kind,
		Immediate: spec.ImmediateNextStage,
		selector:  c.selector(spec.Selector),
		weight:    weight{static: spec.Weight, from: c.source("spec.weightFrom", spec.WeightFrom)},
		delay:     c.delay(spec.Delay),
		Actions:   c.actions(spec),
	}
	if len(c.problems) > 0 {
		return nil, errors.New(strings.Join(c.problems, "; "))
	}
	compiled.Warnings = c.warnings
	return compiled, nil
}

// compiler gathers what is wrong with one Stage.
type compiler struct {
	options            Options
	kind               schema.GroupVersionKind
	problems, warnings []string
}

func (c *compiler) refuse(field, format string, args ...any) {
	c.problems = append(c.problems, field+": "+fmt.Sprintf(format, args...))
}

func (c *compiler) warn(field, format string, args ...any) {
	c.warnings = append(c.warnings, field+": "+fmt.Sprintf(format, args...))
}

var (
	apiVersionForm = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*/[a-z][a-z0-9-]*|v1)$`)
	kindForm       = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
)

func (c *compiler) resourceRef(ref v1alpha1.ResourceRef) schema.GroupVersionKind {
	if ref.APIGroup == "" {
		ref.APIGroup = "v1"
	}
	if !apiVersionForm.MatchString(ref.APIGroup) {
		c.refuse("spec.resourceRef.apiGroup", "%q is not an apiVersion such as v1 or apps/v1", ref.APIGroup)
	}
	if !kindForm.MatchString(ref.Kind) {
		c.refuse("spec.resourceRef.kind", "%q is not the name of a kind, such as Pod", ref.Kind)
	}
	return schema.FromAPIVersionAndKind(ref.APIGroup, strings.ToLower(ref.Kind))
}
