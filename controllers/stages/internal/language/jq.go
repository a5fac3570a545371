package language

import (
	"context"
	"errors"
	"fmt"

	"github.com/itchyny/gojq"
)

type query struct {
	field    string
	code     *gojq.Code
	patience patience
}

func (c *compiler) query(field, text string) *query {
	if text == "" {
		c.refuse(field, "a jq expression is required")
		return nil
	}
	parsed, err := gojq.Parse(text)
	var code *gojq.Code
	if err == nil {
		code, err = gojq.Compile(parsed)
	}
	if err != nil {
		c.refuse(field, "bad jq expression %q: %v", text, err)
	}
	return &query{field: field, code: code}
}

// run returns the outputs that are not null. An error in the expression empties them; only a cut-off is reported.
func (q *query) run(input map[string]any) ([]any, error) {
	var outputs []any
	iterator := q.code.RunWithContext(&stepBudget{Context: context.Background(), patience: &q.patience}, input)
	for {
		output, ok := iterator.Next()
		if !ok {
			return outputs, nil
		}
		if err, failed := output.(error); failed {
			if errors.Is(err, errEndless) {
				return nil, fmt.Errorf("%s: %w", q.field, err)
			}
			return nil, nil
		}
		if output != nil {
			outputs = append(outputs, output)
		}
	}
}

// first returns the first output, or nil when there is none or no query.
func (q *query) first(input map[string]any) (any, error) {
	if q == nil {
		return nil, nil
	}
	outputs, err := q.run(input)
	if len(outputs) == 0 {
		return nil, err
	}
	return outputs[0], nil
}
