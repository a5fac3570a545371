package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// process is a program under measurement.
type process struct {
	// life ends when the program does, with its output as the cause.
	life context.Context
	cmd  *exec.Cmd
}

// startProcess gives the program home and no other environment, so that it finds none of the user's settings.
func startProcess(ctx context.Context, home string, command ...string) (*process, error) {
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = []string{"HOME=" + home}
	cmd.Stdout = &output
	cmd.Stderr = &output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		_ = cmd.Wait() // the status is read from cmd
		end(fmt.Errorf("%s ended (%s): %s", command[0], cmd.ProcessState, output.Bytes()[max(0, output.Len()-2000):]))
	}()
	return &process{life: life, cmd: cmd}, nil
}

func (p *process) stop() {
	_ = p.cmd.Process.Kill()
	<-p.life.Done()
}

// usage is what a process has used since it started.
type usage struct {
	cpu     time.Duration
	peakMiB float64
}

func (p *process) usage() (usage, error) {
	// The kernel reports times in hundredths of a second on every architecture.
	const tick = 10 * time.Millisecond
	folder := "/proc/" + strconv.Itoa(p.cmd.Process.Pid)
	stat, statErr := os.ReadFile(folder + "/stat")
	status, statusErr := os.ReadFile(folder + "/status")
	if err := errors.Join(context.Cause(p.life), statErr, statusErr); err != nil {
		return usage{}, err
	}
	afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var user, system, peakKiB int64
	if _, err := fmt.Sscan(afterName[11]+" "+afterName[12]+" "+peak, &user, &system, &peakKiB); err != nil {
		return usage{}, fmt.Errorf("reading %s: %w", folder, err)
	}
	return usage{cpu: time.Duration(user+system) * tick, peakMiB: float64(peakKiB) / 1024}, nil
}

func loadAverage() string {
	text, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return "unknown"
	}
	lastMinute, _, _ := strings.Cut(string(text), " ")
	return lastMinute
}
