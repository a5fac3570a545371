package language

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"github.com/google/cel-go/cel"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

type selector struct {
	labels, annotations map[string]string
	requirements        []requirement
	expressions         []*celExpression
}

type requirement struct {
	query *query
	// values is empty for Exists and DoesNotExist.
	values  []string
	negated bool
}

func (c *compiler) selector(spec *v1alpha1.Selector) *selector {
	if spec == nil {
		c.warn("spec.selector", "without a selector the Stage matches nothing; write {} to match everything")
		return nil
	}
	compiled := &selector{labels: spec.MatchLabels, annotations: spec.MatchAnnotations}
	for i, expression := range spec.MatchExpressions {
		field := fmt.Sprintf("spec.selector.matchExpressions[%d]", i)
		switch {
		case expression.JQ != nil:
			compiled.requirements = append(compiled.requirements, c.requirement(field+".jq", *expression.JQ))
		case expression.Key == "" && expression.CEL != nil:
			compiled.expressions = append(compiled.expressions, c.celExpression(field, expression.CEL.Expression, cel.BoolType))
		default:
			compiled.requirements = append(compiled.requirements, c.requirement(field, expression.Requirement))
		}
	}
	return compiled
}

func (c *compiler) requirement(field string, spec v1alpha1.Requirement) requirement {
	switch spec.Operator {
	case v1alpha1.OperatorIn, v1alpha1.OperatorNotIn:
		if len(spec.Values) == 0 {
			c.refuse(field+".values", "%s needs at least one value", spec.Operator)
		}
	case v1alpha1.OperatorExists, v1alpha1.OperatorDoesNotExist:
		if len(spec.Values) > 0 {
			c.refuse(field+".values", "%s takes no values", spec.Operator)
		}
	default:
		c.refuse(field+".operator", "%q is not In, NotIn, Exists or DoesNotExist", spec.Operator)
	}
	return requirement{
		query:   c.query(field+".key", spec.Key),
		values:  spec.Values,
		negated: spec.Operator == v1alpha1.OperatorNotIn || spec.Operator == v1alpha1.OperatorDoesNotExist,
	}
}

// Matches reports whether the Stage's selector fits an object.
func (s *Stage) Matches(object *objects.Object) (bool, error) {
	if s.program != nil {
		return s.program.matches(object), nil
	}
	if s.selector == nil || !hasAll(object, "labels", s.selector.labels) || !hasAll(object, "annotations", s.selector.annotations) {
		return false, nil
	}
	for _, r := range s.selector.requirements {
		outputs, err := r.query.run(object.Object)
		if err != nil || slices.ContainsFunc(outputs, r.accepts) == r.negated {
			return false, err
		}
	}
	for _, e := range s.selector.expressions {
		if ok, err := e.holds(object); !ok {
			return false, err
		}
	}
	return true, nil
}

func hasAll(object *objects.Object, field string, pairs map[string]string) bool {
	for key, want := range pairs {
		if got, ok := objects.Field(object.Object, "metadata", field, key).(string); !ok || got != want {
			return false
		}
	}
	return true
}

func (r requirement) accepts(output any) bool {
	if len(r.values) == 0 {
		return true
	}
	var text string
	switch value := output.(type) {
	case string:
		text = value
	case json.Number:
		text = value.String()
	case bool, int, *big.Int:
		text = fmt.Sprint(value)
	case float64:
		text = strconv.FormatFloat(value, 'f', -1, 64)
	default:
		return false
	}
	return slices.Contains(r.values, text)
}
