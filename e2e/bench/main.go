// Command bench measures crdlink's speed and memory, as ratios within one run. `make bench` runs it. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// A benchmark prints its figures and returns its targets. Each has a file of its own.
var benchmarks = map[string]func(context.Context, settings) ([]target, error){
	"link":          benchLink,
	"nodereadiness": benchNodeReadiness,
	"realpods":      benchRealPods,
	"rolegroups":    benchRoleGroups,
	"runners":       benchRunners,
	"sandbox":       benchSandbox,
	"stages":        benchStages,
}

type settings struct {
	// bin holds this repository's programs, and tools the pinned ones.
	bin, tools string
	rounds     int
}

// target is a promise, and what was measured of it.
type target struct {
	promise, measured string
	holds             bool
}

func main() {
	var s settings
	flag.StringVar(&s.bin, "bin", "bin", "the folder that make build fills")
	flag.StringVar(&s.tools, "tools", ".tools/bin", "the folder that make tools fills")
	flag.IntVar(&s.rounds, "rounds", 3, "how often each comparison is repeated; the median counts")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings, names []string) error {
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(benchmarks))
	}
	for name, measure := range linkMeasures {
		benchmarks[name] = measure.run
	}
	known := slices.Sorted(maps.Keys(benchmarks))
	for _, name := range names {
		if benchmarks[name] == nil {
			return fmt.Errorf("there is no benchmark %q; choose from: %s", name, strings.Join(known, ", "))
		}
	}
	if s.rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	missed := 0
	for _, name := range names {
		fmt.Printf("== %s, on %d cores, load %s\n", name, runtime.NumCPU(), loadAverage())
		targets, err := benchmarks[name](ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Printf("\nLoad at the end: %s. Other work on the machine makes wall-clock ratios noisy.\n", loadAverage())
		for _, t := range targets {
			verdict := "holds "
			if !t.holds {
				verdict = "MISSED"
				missed++
			}
			fmt.Printf("%s  %-62s %s\n", verdict, t.promise, t.measured)
		}
	}
	if missed > 0 {
		return fmt.Errorf("targets missed: %d", missed)
	}
	return nil
}

func median[T any](samples []T, value func(T) float64) float64 {
	values := make([]float64, len(samples))
	for i, sample := range samples {
		values[i] = value(sample)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
