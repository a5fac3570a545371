package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// runAsInit runs this program again, and returns its exit status. Meanwhile it collects the processes that jobs leave behind,
// which nothing else in a container would. In the same process, that would take the statuses that os/exec waits for.
func runAsInit(ctx context.Context) (int, error) {
	child, err := os.StartProcess("/proc/self/exe", os.Args, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return 0, fmt.Errorf("starting itself again: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = child.Signal(syscall.SIGTERM) })
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return 0, err
		case pid == child.Pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case pid == child.Pid:
			return status.ExitStatus(), nil
		}
	}
}
