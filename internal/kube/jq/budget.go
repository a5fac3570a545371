package jq

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	// maxSteps bounds one run. Counting steps needs no timer, and unlike a deadline it gives the same answer on a busy machine.
	maxSteps = 1_000_000
	// maxSize bounds one value, as sizeOf counts it. The API server takes no object as large.
	maxSize = 4 << 20
	// maxGrowth bounds what the heap may gain during a run, which can keep many values.
	maxGrowth = 64 << 20

	// Most runs end before the first look at the clock and the heap.
	stepsPerLook = 128
	// Once a run has met a large value, a few steps can take much, so each gets a look.
	largeSize = 64 << 10
)

var (
	errSteps  = fmt.Errorf("%w after %d steps, as if it does not end", ErrCutOff, maxSteps)
	errSize   = fmt.Errorf("%w because it builds a value of more than %d MiB", ErrCutOff, maxSize>>20)
	errGrowth = fmt.Errorf("%w after taking %d MiB of memory", ErrCutOff, maxGrowth>>20)
)

// budget is a context that ends when a run reaches a limit. gojq calls Done before each step.
type budget struct {
	context.Context
	timeout  time.Duration
	steps    int
	metLarge bool
	// start and heap are those of the first look.
	start time.Time
	heap  uint64
	err   error
}

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (b *budget) Done() <-chan struct{} {
	b.steps++
	if b.err == nil && (b.metLarge || b.steps%stepsPerLook == 0) {
		b.err = b.look()
	}
	if b.err != nil {
		return closed
	}
	return nil
}

func (b *budget) Err() error { return b.err }

func (b *budget) look() error {
	switch {
	case b.start.IsZero():
		b.start = time.Now()
		b.heap = heapSize()
	case b.steps > maxSteps:
		return errSteps
	case time.Since(b.start) > b.timeout:
		return fmt.Errorf("%w after %s: %w", ErrCutOff, b.timeout, ErrTimeout)
	case heapSize() > b.heap+maxGrowth:
		runtime.GC() // garbage, the run's or anybody else's, is no reason to refuse
		if heapSize() > b.heap+maxGrowth {
			return errGrowth
		}
	}
	return nil
}

// admit returns value, and ends the run before its next step if size is too much.
func (b *budget) admit(value any, size float64) any {
	b.metLarge = b.metLarge || size > largeSize
	if size > maxSize {
		b.err = errSize
	}
	return value
}

func heapSize() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
