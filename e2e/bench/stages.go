package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/crdlink/crdlink/internal/sandbox"
)

//go:embed stages.yaml
var stageFile []byte

const (
	comparedPods, fewPods, manyPods = 2000, 500, 5000
	// transitionsPerPod is the number of Pod Stages in stages.yaml.
	transitionsPerPod = 2
	// flat is how much more a pod may cost among many than among few.
	flat = 1.25
)

// benchStages runs our Stage controller and kwok in turn, on one cluster and the same Stages.
func benchStages(ctx context.Context, s settings) (targets []target, err error) {
	cluster, err := startCluster(ctx, s, sandbox.Options{Bare: true})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, cluster.stop()) }()
	file := filepath.Join(cluster.scratch, "stages.yaml")
	if err := os.WriteFile(file, stageFile, 0o600); err != nil {
		return nil, err
	}
	// With no port and no server address, neither of them listens.
	same := []string{"--kubeconfig=" + cluster.Kubeconfig, "--manage-all-nodes", "--node-ip=127.0.0.1", "--node-lease-duration-seconds=40"}
	ours := append([]string{filepath.Join(s.bin, "crdlink-controllers"), "--controllers=stages", "--stages=" + file}, same...)
	kwok := append([]string{filepath.Join(s.tools, "kwok"), "--config=" + file}, same...)

	fmt.Printf("%-20s %-9s %5s %7s %9s %9s %9s %9s %8s\n", "", "pods", "", "CPU s", "ms a pod", "peak MiB", "KiB a pod", "to Ready", "requests")
	for _, waiting := range []bool{false, true} {
		load := podLoad{pods: comparedPods, waiting: waiting}
		results, err := alternate(ctx, cluster, s.rounds, podTrial{ours, load}, podTrial{kwok, load})
		if err != nil {
			return nil, err
		}
		targets = append(targets, againstKwok(load, results[0], results[1])...)
	}
	results, err := alternate(ctx, cluster, s.rounds, podTrial{ours, podLoad{pods: fewPods}}, podTrial{ours, podLoad{pods: manyPods}})
	if err != nil {
		return nil, err
	}
	scale := func(what, unit string, value func(podResult) float64) target {
		few, many := median(results[0], value), median(results[1], value)
		promise := fmt.Sprintf("%s a pod at %d pods is at most %.2f× that at %d", what, manyPods, flat, fewPods)
		return target{promise, fmt.Sprintf("%.2f× (%.2f / %.2f %s)", many/few, many, few, unit), many <= flat*few}
	}
	return append(targets, scale("CPU", "ms", podResult.millisecondsPerPod), scale("memory", "KiB", podResult.kibibytesPerPod)), nil
}

// alternate swaps the order in each round, so that neither trial always meets the warmer cluster.
func alternate(ctx context.Context, cluster *auditedCluster, rounds int, trials ...podTrial) ([][]podResult, error) {
	results := make([][]podResult, len(trials))
	for round := range rounds {
		for turn := range trials {
			i := (round + turn) % len(trials)
			name := filepath.Base(trials[i].command[0])
			r, err := trials[i].run(ctx, cluster)
			if err != nil {
				return nil, fmt.Errorf("running %s: %w", name, err)
			}
			fmt.Printf("%-20s %-9s %5d %7.2f %9.2f %9.1f %9.1f %8.1fs %8d\n", name, r.podLoad, r.pods,
				r.end.cpu.Seconds(), r.millisecondsPerPod(), r.end.peakMiB, r.kibibytesPerPod(), r.toReady.Seconds(), r.requests)
			results[i] = append(results[i], r)
		}
	}
	return results, nil
}

func againstKwok(load podLoad, ours, kwok []podResult) []target {
	compare := func(promise, unit string, value func(podResult) float64, holds func(ratio float64) bool) target {
		a, b := median(ours, value), median(kwok, value)
		return target{fmt.Sprintf("%s pods: %s", load, promise), fmt.Sprintf("%.2f× (%.2f / %.2f %s)", a/b, a, b, unit), holds(a / b)}
	}
	transitions := load.pods * transitionsPerPod
	requests := func(r podResult) float64 { return float64(r.requests) }
	return []target{
		compare("at most 0.5× kwok's CPU", "s", func(r podResult) float64 { return r.end.cpu.Seconds() }, func(ratio float64) bool { return ratio <= 0.5 }),
		compare("at most 1.1× kwok's peak memory", "MiB", func(r podResult) float64 { return r.end.peakMiB }, func(ratio float64) bool { return ratio <= 1.1 }),
		compare("no slower to all Ready than kwok", "s", func(r podResult) float64 { return r.toReady.Seconds() }, func(ratio float64) bool { return ratio <= 1 }),
		{
			fmt.Sprintf("%s pods: one request a transition, in every round", load),
			fmt.Sprintf("%.0f for %d (kwok: %.0f)", median(ours, requests), transitions, median(kwok, requests)),
			!slices.ContainsFunc(ours, func(r podResult) bool { return r.requests != transitions }),
		},
	}
}
