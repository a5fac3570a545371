package language

import (
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"time"
)

const (
	// maxSteps bounds one run of a jq expression. Counting steps needs no timer, and unlike a deadline it gives the
	// same answer on a busy machine.
	maxSteps = 1_000_000
	// maxGrowth bounds what the heap may gain during a run. A value that keeps doubling takes all memory in few steps.
	maxGrowth = 256 << 20

	// Most runs end before the first look at the clock and the heap.
	firstLook    = 128
	stepsPerLook = 16
)

var errEndless = errors.New("the jq expression was cut off")

// stepBudget is a context that ends after a number of calls to Done, which gojq makes once per instruction, or when
// those take too much time or memory.
type stepBudget struct {
	context.Context
	patience *patience
	steps    int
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

func (b *stepBudget) Done() <-chan struct{} {
	switch b.steps++; {
	case b.err != nil:
	case b.steps > maxSteps:
		b.err = fmt.Errorf("%w after %d steps", errEndless, maxSteps)
	case b.steps < firstLook || b.steps%stepsPerLook != 0:
	case b.steps == firstLook:
		b.start, b.heap = time.Now(), heapSize()
	case heapSize() > b.heap+maxGrowth:
		b.err = fmt.Errorf("%w after taking %d MiB of memory", errEndless, maxGrowth>>20)
	case time.Since(b.start) > b.patience.limit():
		b.err = fmt.Errorf("%w after %s", errEndless, b.patience.limit())
		b.patience.lose()
	}
	if b.err != nil {
		return closed
	}
	return nil
}

func (b *stepBudget) Err() error { return b.err }

func heapSize() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
