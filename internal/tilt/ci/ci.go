// Package ci runs `tilt ci`, and reports its rows.
package ci

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/ci/junit"
)

// Run runs `tilt ci` on this process's terminal, writes a JUnit file of its rows, and reports whether it passed.
// The rows come from Tilt's own snapshot, which alone has those that are not ours, and those that never started.
func Run(ctx context.Context, args []string, reportPath string) (passed bool, err error) {
	// An earlier run's report must not outlive a start that fails.
	if err := os.MkdirAll(filepath.Dir(reportPath), 0o755); err != nil {
		return false, fmt.Errorf("--junit: %w", err)
	}
	report, err := os.Create(reportPath)
	if err != nil {
		return false, fmt.Errorf("--junit: %w", err)
	}
	defer func() { err = errors.Join(err, report.Close()) }()
	scratch, err := os.MkdirTemp("", "crdlink-ci-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(scratch)

	snapshotPath, began := filepath.Join(scratch, "snapshot.json"), time.Now()
	cmd := exec.CommandContext(ctx, "tilt", slices.Concat([]string{"ci", "--output-snapshot-on-exit=" + snapshotPath}, args)...)
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error {
		// Ctrl-C reaches Tilt by itself, and a second signal would make it skip its shutdown.
		time.AfterFunc(3*time.Second, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
		return nil
	}
	var last snapshot
	ended := cmd.Start()
	if ended == nil {
		targets := followTargets(ctx, tilt.Session{Port: tilt.ParseCommandLine(cmd.Args).Port, PID: cmd.Process.Pid})
		ended = cmd.Wait()
		last.targets = targets()
	}
	if ctx.Err() != nil {
		ended, err = errors.New("interrupted"), ctx.Err() // Tilt itself may exit with 0
	} else if cmd.ProcessState == nil {
		err = fmt.Errorf("starting Tilt (is it on PATH?): %w", ended)
	}

	text, unreadable := os.ReadFile(snapshotPath)
	if unreadable == nil {
		unreadable = json.Unmarshal(text, &last)
	}
	if ended == nil && unreadable != nil {
		ended = fmt.Errorf("it passed, but its rows cannot be reported; do not pass it --output-snapshot-on-exit: %w", unreadable)
		err = ended
	}
	return ended == nil, errors.Join(err, junit.Write(report, "tilt ci", time.Since(began), last.cases(ended)))
}
