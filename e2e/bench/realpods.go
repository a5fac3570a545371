package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"
)

// restAfter is how long a new sandbox is left alone before its memory is read.
const restAfter = 20 * time.Second

var realPodsFlags = []string{"--pods=real", "--offline"}

// benchRealPods starts a sandbox with real pods and a simulated one in turn. Each is ready once its node is.
func benchRealPods(ctx context.Context, s settings) ([]target, error) {
	took, err := timeInTurns(ctx, s, timeSandbox(realPodsFlags...), timeSandbox())
	if err != nil {
		return nil, err
	}
	start := atMost(3, "start: at most %g× a simulated sandbox's", summarise("real pods", took[0]), summarise("simulated pods", took[1]), "ms")
	return []target{start}, errors.Join(printMemoryAtRest(ctx, s, "real pods", realPodsFlags), printMemoryAtRest(ctx, s, "simulated pods", nil))
}

func printMemoryAtRest(ctx context.Context, s settings, what string, flags []string) error {
	home, err := os.MkdirTemp("", "crdlink-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	return withSandbox(ctx, s, home, flags, func(pid int) error {
		if err := pause(ctx, restAfter); err != nil {
			return err
		}
		children, _, _ := processTable()
		total, count := 0.0, 0
		for queue := []string{strconv.Itoa(pid)}; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
			total += pssMiB(queue[0])
			count++
		}
		fmt.Printf("%s, at rest: %.0f MiB in %d processes\n", what, total, count)
		return nil
	})
}
