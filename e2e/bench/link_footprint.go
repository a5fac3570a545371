package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// footprint is what a Tilt and all its descendants use.
type footprint struct {
	// cpu includes that of processes which have ended, such as probes.
	cpu time.Duration
	// tiltCPU is the part that Tilt's own process used.
	tiltCPU              time.Duration
	tiltMiB, childrenMiB float64
	children             int
}

func (f footprint) ourCPU() time.Duration { return f.cpu - f.tiltCPU }

func (f footprint) describe(rows int) string {
	return fmt.Sprintf("%.1f MiB of PSS a row, in %d processes; Tilt has %.0f MiB", f.childrenMiB/float64(rows), f.children, f.tiltMiB)
}

func (t *tiltRun) footprint() (footprint, error) {
	children, own, reaped := processTable()
	root := strconv.Itoa(t.cmd.Process.Pid)
	used := footprint{cpu: own[root] + reaped[root], tiltCPU: own[root], tiltMiB: pssMiB(root)}
	for queue := children[root]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		used.cpu += own[queue[0]] + reaped[queue[0]]
		used.childrenMiB += pssMiB(queue[0])
		used.children++
	}
	if used.childrenMiB == 0 {
		return used, errors.Join(errors.New("/proc shows no memory for Tilt's children"), context.Cause(t.life))
	}
	return used, context.Cause(t.life)
}

// processTable returns, by pid, each process's children, and the CPU time of itself and of those it has waited for.
func processTable() (children map[string][]string, own, reaped map[string]time.Duration) {
	children = map[string][]string{}
	own = map[string]time.Duration{}
	reaped = map[string]time.Duration{}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is valid
	for _, path := range paths {
		stat, err := os.ReadFile(path)
		if err != nil {
			continue // it has just ended
		}
		pid := filepath.Base(filepath.Dir(path))
		afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		children[afterName[1]] = append(children[afterName[1]], pid)
		own[pid], reaped[pid] = sumOfTicks(afterName[11:13]), sumOfTicks(afterName[13:15])
	}
	return children, own, reaped
}

func sumOfTicks(fields []string) (sum time.Duration) {
	for _, field := range fields {
		hundredths, _ := strconv.Atoi(field)
		sum += time.Duration(hundredths) * time.Second / 100
	}
	return sum
}

// pssMiB is zero for a process that has ended.
func pssMiB(pid string) float64 {
	rollup, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	_, value, _ := strings.Cut(string(rollup), "\nPss:")
	var kibibytes float64
	_, _ = fmt.Sscan(value, &kibibytes)
	return kibibytes / 1024
}
