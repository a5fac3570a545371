package language

import "github.com/crdlink/crdlink/apis/kwok/v1alpha1"

// source reads a weight or a duration from an object. At most one of its fields is set.
type source struct {
	jq  *query
	cel *celExpression
}

func (c *compiler) source(field string, spec *v1alpha1.Source) source {
	switch {
	case spec == nil || *spec == v1alpha1.Source{}:
		return source{}
	case spec.CEL != nil:
		return source{cel: c.celExpression(field, spec.CEL.Expression, nil)}
	case spec.JQ != nil:
		return source{jq: c.query(field+".jq.expression", spec.JQ.Expression)}
	default:
		return source{jq: c.query(field+".expressionFrom", spec.ExpressionFrom)}
	}
}
