// Package jq runs jq expressions within limits on steps, time and memory. An expression sees its input and nothing
// else: gojq gives no environment, modules or further input unless asked to.
package jq

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/itchyny/gojq"
)

var (
	// ErrCutOff marks a run that reached a limit. The expression cannot catch it.
	ErrCutOff = errors.New("cut off")
	// ErrTimeout marks, beside ErrCutOff, a run whose limit was that on time.
	ErrTimeout = errors.New("out of time")
)

// Expression is a compiled expression. It is safe for concurrent use.
type Expression struct {
	// runners lets the checks in an expression reach the budget of the run at hand, without a lock.
	runners sync.Pool
}

type runner struct {
	code   *gojq.Code
	budget budget
}

// Compile returns gojq's own errors.
func Compile(source string) (*Expression, error) {
	query, err := gojq.Parse(source)
	if err != nil {
		return nil, err
	}
	addChecks(query)
	first, err := newRunner(query)
	if err != nil {
		return nil, err
	}
	e := &Expression{}
	e.runners.New = func() any {
		r, _ := newRunner(query) // it has compiled before
		return r
	}
	e.runners.Put(first)
	return e, nil
}

func newRunner(query *gojq.Query) (*runner, error) {
	r := &runner{}
	var err error
	r.code, err = gojq.Compile(query,
		gojq.WithFunction(checkSize, 0, 0, func(value any, _ []any) any {
			return r.budget.admit(value, sizeOf(value))
		}),
		gojq.WithFunction(checkCost, 2, 2, func(input any, args []any) any {
			cost := costs[args[0].(int)]
			return r.budget.admit(args[1], cost(input, args[1]))
		}))
	return r, err
}

// Run yields each output, or an error, which is the last.
func (e *Expression) Run(input any, timeout time.Duration) iter.Seq2[any, error] {
	return func(yield func(any, error) bool) {
		r := e.runners.Get().(*runner)
		defer e.runners.Put(r)
		r.budget = budget{Context: context.Background(), timeout: timeout}
		outputs := r.code.RunWithContext(&r.budget, input)
		for {
			output, more := outputs.Next()
			if err, failed := output.(error); failed {
				yield(nil, err)
				return
			}
			if !more || !yield(output, nil) {
				return
			}
		}
	}
}
