package language

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/itchyny/gojq"
)

// maxSteps bounds one run of a jq expression. Counting steps needs no timer, and unlike a deadline it gives the same
// answer on a busy machine.
const maxSteps = 1_000_000

var errEndless = errors.New("the jq expression was cut off")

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
	iterator := q.code.RunWithContext(&stepBudget{Context: context.Background(), left: maxSteps, limit: q.patience.limit()}, input)
	for {
		output, ok := iterator.Next()
		if !ok {
			return outputs, nil
		}
		if err, failed := output.(error); failed {
			if errors.Is(err, errEndless) {
				q.patience.lose()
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

// stepBudget is a context that ends after a number of calls to Done, which gojq makes once per instruction, or when
// those take too long.
type stepBudget struct {
	context.Context
	left  int
	limit time.Duration
	// start is that of the first look at the clock, which most runs are too short to need.
	start time.Time
	err   error
}

const stepsPerLook = 256

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (b *stepBudget) Done() <-chan struct{} {
	switch b.left--; {
	case b.err != nil:
	case b.left < 0:
		b.err = fmt.Errorf("%w after %d steps", errEndless, maxSteps)
	case (maxSteps-b.left)%stepsPerLook != 0:
	case b.start.IsZero():
		b.start = time.Now()
	case time.Since(b.start) > b.limit:
		b.err = fmt.Errorf("%w after %s", errEndless, b.limit)
	}
	if b.err != nil {
		return closed
	}
	return nil
}

func (b *stepBudget) Err() error { return b.err }
