package language

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/crdlink/crdlink/internal/kube/jq"
)

type query struct {
	field   string
	code    *jq.Expression
	timeout runTimeout
}

// bareKey finds a key such as .my-app or .example.com/tier, which jq reads as arithmetic.
var bareKey = regexp.MustCompile(`\.\w+[-/][A-Za-z]`)

func (c *compiler) query(field, text string) *query {
	if text == "" {
		c.refuse(field, "a jq expression is required")
		return nil
	}
	code, err := jq.Compile(text)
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
	for output, err := range q.code.Run(input, q.timeout.limit()) {
		if errors.Is(err, jq.ErrTimeout) {
			q.timeout.shorten()
		}
		switch {
		case errors.Is(err, jq.ErrCutOff):
			return nil, fmt.Errorf("%s: the jq expression was %w", q.field, err)
		case err != nil:
			return nil, nil
		case output != nil:
			outputs = append(outputs, output)
		}
	}
	return outputs, nil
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
