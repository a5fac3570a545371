package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// projectSize is a number of rows, each with a pod and some Widgets.
type projectSize struct{ rows, widgets int }

// scale times whole projects, from Tilt's start to that of a dependent of every row.
func (c *linkCluster) scale(ctx context.Context) ([]target, error) {
	ctx = c.operate(ctx)
	sizes := []projectSize{{1, 1}, {10, 1}, {100, 1}, {1, 50}, {1, 500}}
	took := map[projectSize][]time.Duration{}
	for round := range c.settings.rounds {
		for turn := range sizes {
			size := sizes[(round+turn)%len(sizes)]
			sample, err := c.timeProject(ctx, size)
			if err != nil {
				return nil, fmt.Errorf("timing %d rows of %d Widgets: %w", size.rows, size.widgets, err)
			}
			took[size] = append(took[size], sample)
		}
	}
	medians := make([]float64, len(sizes))
	for i, size := range sizes {
		medians[i] = summarise(fmt.Sprintf("Start to green, %d × %d Widgets", size.rows, size.widgets), took[size])
	}
	// Tilt's own start is in every figure, and flatters the ratio, so the cost beyond the smallest project is shown too.
	tenfold := func(promise string, few int, small, large float64) target {
		t := atMost(10, promise, large, small, "ms")
		t.measured += fmt.Sprintf("; each beyond the first: %.1f / %.1f ms", (large-medians[0])/float64(10*few-1), (small-medians[0])/float64(few-1))
		return t
	}
	return []target{
		tenfold("100 rows: at most %g× the time of 10", 10, medians[1], medians[2]),
		tenfold("500 objects in a row: at most %g× the time of 50", 50, medians[3], medians[4]),
	}, nil
}

func (c *linkCluster) timeProject(ctx context.Context, size projectSize) (took time.Duration, err error) {
	namespace, err := c.newNamespace(ctx)
	if err != nil {
		return 0, err
	}
	err = c.withTilt(ctx, namespace, rowsOf("link", size.rows, size.widgets), func(ctx context.Context, t *tiltRun) error {
		started, err := t.awaitDependent(ctx)
		used, usedErr := t.footprint()
		if err := errors.Join(err, usedErr); err != nil {
			return err
		}
		took = started.Sub(t.began)
		fmt.Printf("%3d × %3d Widgets: %5.1f s, with %5.2f s of CPU in Tilt and %5.2f s in its children\n",
			size.rows, size.widgets, took.Seconds(), used.tiltCPU.Seconds(), (used.cpu - used.tiltCPU).Seconds())
		return nil
	})
	return took, err
}
