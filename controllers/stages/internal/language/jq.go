package language

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/itchyny/gojq"
)

type query struct {
	field    string
	code     *gojq.Code
	patience patience
}

// bareKey finds a key such as .my-app or .example.com/tier, which jq reads as arithmetic.
var bareKey = regexp.MustCompile(`\.\w+[-/][A-Za-z]`)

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
		hint := ""
		if bareKey.MatchString(text) {
			hint = ` (a key with a hyphen or a slash needs quotes, as in .metadata.labels["my-app"])`
		}
		c.refuse(field, "bad jq expression %q: %v%s", text, err, hint)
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
