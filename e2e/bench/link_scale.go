package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// proportional is how much more each piece of work may cost in a project ten times the size.
const proportional = 1.25

// scaleRows measures from Tilt's start to that of a dependent of every row.
func (c *linkCluster) scaleRows(ctx context.Context) ([]target, error) {
	ctx = c.operate(ctx)
	return c.compareSizes(ctx, "row", 20, c.settings.rounds, func(ctx context.Context, namespace string, rows int) (used footprint, err error) {
		err = c.withTilt(ctx, namespace, rowsOf("link", rows, 1), func(ctx context.Context, t *tiltRun) error {
			started, startErr := t.awaitDependent(ctx)
			used, err = t.footprint()
			fmt.Printf("%d rows were green after %.1f s\n", rows, started.Sub(t.began).Seconds())
			return errors.Join(startErr, err)
		})
		return used, errors.Join(err, c.removeWorkloads(ctx, namespace))
	})
}

// scaleObjects measures one row from when all its Widgets are applied, while they turn ready one by one.
func (c *linkCluster) scaleObjects(ctx context.Context) ([]target, error) {
	// The few take only some 20 ticks of the kernel's CPU clock, so one sample says little.
	rounds := 3 * c.settings.rounds
	return c.compareSizes(ctx, "object", 200, rounds, func(ctx context.Context, namespace string, objects int) (used footprint, err error) {
		err = c.withTilt(ctx, namespace, rowsOf("link", 1, objects), func(ctx context.Context, t *tiltRun) error {
			created := func(e auditEvent) bool {
				return e.ObjectRef.Resource == widgets.Resource && e.ResponseStatus.Code == http.StatusCreated
			}
			if err := errors.Join(c.awaitRequests(ctx, objects, created), pause(ctx, settleTime)); err != nil {
				return err
			}
			before, err := t.footprint()
			for i := 0; err == nil && i < objects; i++ {
				err = c.reportReady(ctx, namespace, widgetName("row-0", i))
			}
			if err != nil {
				return err
			}
			_, startErr := t.awaitDependent(ctx)
			after, err := t.footprint()
			used = footprint{cpu: after.cpu - before.cpu, tiltCPU: after.tiltCPU - before.tiltCPU}
			return errors.Join(startErr, err)
		})
		return used, err
	})
}

// compareSizes has few and ten times as many take turns.
func (c *linkCluster) compareSizes(ctx context.Context, piece string, few, rounds int, measure func(context.Context, string, int) (footprint, error)) ([]target, error) {
	sizes := [2]int{few, 10 * few}
	var samples [2][]footprint
	for round := range rounds {
		for turn := range sizes {
			i := (round + turn) % len(sizes)
			namespace, err := c.newNamespace(ctx)
			if err != nil {
				return nil, err
			}
			used, err := measure(ctx, namespace, sizes[i])
			if err != nil {
				return nil, fmt.Errorf("measuring %d %ss: %w", sizes[i], piece, err)
			}
			fmt.Printf("%4d %ss: %5.2f s of CPU in our processes, and %5.2f s in Tilt\n", sizes[i], piece, used.ourCPU().Seconds(), used.tiltCPU.Seconds())
			samples[i] = append(samples[i], used)
		}
	}
	each := func(i int, cpu func(footprint) time.Duration) float64 {
		return median(samples[i], func(used footprint) float64 { return milliseconds(cpu(used)) }) / float64(sizes[i])
	}
	tilts := func(used footprint) time.Duration { return used.tiltCPU }
	promise := fmt.Sprintf("CPU for each %s of %d: at most %%g× that of %d", piece, sizes[1], sizes[0])
	t := atMost(proportional, promise, each(1, footprint.ourCPU), each(0, footprint.ourCPU), "ms")
	t.measured += fmt.Sprintf("; Tilt's own: %.2f / %.2f ms", each(1, tilts), each(0, tilts))
	return []target{t}, nil
}

// watches counts those that rows open until they rest, and weighs the rows.
func (c *linkCluster) watches(ctx context.Context) ([]target, error) {
	ctx = c.operate(ctx)
	var opened [2]int
	var mib [2]float64
	for i, rows := range []int{1, projectRows} {
		err := c.atRest(ctx, "link", rows, func(_ context.Context, t *tiltRun) error {
			used, err := t.footprint()
			count, countErr := c.count(func(e auditEvent) bool { return e.fromRow() && e.Verb == "watch" })
			opened[i], mib[i] = count, used.childrenMiB
			fmt.Printf("%2d rows: %d watches; %s\n", rows, count, used.describe(rows))
			return errors.Join(err, countErr)
		})
		if err != nil {
			return nil, err
		}
	}
	further := (mib[1] - mib[0]) / (projectRows - 1)
	return []target{
		// Either run may open a watch or two again.
		{"watches: at most 2 more for 50 rows than for one", fmt.Sprintf("%d / %d", opened[1], opened[0]), opened[0] > 0 && opened[1] <= opened[0]+2},
		{fmt.Sprintf("memory: at most %d MiB of PSS for a lone row", mibAlone), fmt.Sprintf("%.1f MiB", mib[0]), mib[0] <= mibAlone},
		{fmt.Sprintf("memory: at most %d MiB for each further row", mibFurther), fmt.Sprintf("%.1f MiB", further), further <= mibFurther},
	}, nil
}
