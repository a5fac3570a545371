package testenv

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Process is a running command whose output a test follows. The output is shown if the test fails.
type Process struct {
	t    testing.TB
	cmd  *exec.Cmd
	done chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
	// read is how far AwaitOutput has come.
	read int
}

// Start starts cmd, and stops it when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, done: make(chan struct{})}
	cmd.Stderr = p
	cmd.WaitDelay = 5 * time.Second
	if cmd.Stdout == nil {
		cmd.Stdout = p
	}
	require.NoError(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the status is read from cmd
		close(p.done)
	}()
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			t.Logf("output of %s:\n%s", strings.Join(cmd.Args, " "), p.Output())
		}
	})
	return p
}

// Write implements io.Writer.
func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Output returns all that the process has written.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// LastLines returns the end of the output.
func (p *Process) LastLines(n int) string {
	lines := strings.Split(strings.TrimSpace(p.Output()), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// AwaitOutput waits for a line that holds all of parts, after the line that it last waited for.
func (p *Process) AwaitOutput(parts ...string) {
	p.t.Helper()
	Until(p.t, "the output has "+strings.Join(parts, " … "), func() bool {
		exited := p.Exited()
		end := p.read
		for line := range strings.Lines(p.Output()[p.read:]) {
			end += len(line)
			if containsAll(line, parts) {
				p.read = end
				return true
			}
		}
		require.False(p.t, exited, "the process ended without printing %q", parts)
		return false
	})
}

// Printed reports whether any line so far holds all of parts.
func (p *Process) Printed(parts ...string) bool {
	for line := range strings.Lines(p.Output()) {
		if containsAll(line, parts) {
			return true
		}
	}
	return false
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait returns the exit status.
func (p *Process) Wait() int {
	p.t.Helper()
	Until(p.t, "the process ends", p.Exited)
	return p.cmd.ProcessState.ExitCode()
}

// Succeeds waits for the process, and fails the test unless it exits with 0.
func (p *Process) Succeeds() *Process {
	p.t.Helper()
	require.Zero(p.t, p.Wait(), "exit status")
	return p
}

// Fails waits for the process, and fails the test if it exits with 0.
func (p *Process) Fails() *Process {
	p.t.Helper()
	require.NotZero(p.t, p.Wait(), "exit status")
	return p
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stop interrupts the process, as Ctrl-C would, and waits for it.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGINT)
	select {
	case <-p.done:
	case <-time.After(20 * time.Second):
		p.Kill()
	}
}

// Kill ends the process with no chance to tidy up.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}
