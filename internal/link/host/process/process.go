// Package process runs a command so that nothing which it starts outlives this program, however this program ends.
package process

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// guardScript leaves a guard in the background, and becomes the command. The guard waits for descriptor 3 to close, which happens even
// if this program gets SIGKILL. SIGTERM comes first, so that a debugger can end its target, which has a process group of its own.
const guardScript = `( (trap '' HUP INT TERM; read -r _; kill -s TERM 0; [ -z "$1" ] || rm -rf -- "$1"; sleep 1; pkill -KILL -s 0; kill -s KILL 0) <&3 >/dev/null 2>&1 & )
shift; exec "$@" 3<&-`

const (
	// maxLineBytes is where a line without an end is broken.
	maxLineBytes = 64 << 10
	// outputTimeout bounds the wait for the last output, whose pipe a process that has left the session may hold open.
	outputTimeout = time.Second
)

// Command says what to run.
type Command struct {
	Args, Env []string
	Dir       string
	// Folder, if set, is removed should this program end without having stopped the command.
	Folder string
	// Output gets each line of standard output and standard error.
	Output func(line string)
}

// Process is a command that leads a session of its own.
type Process struct {
	cmd           *exec.Cmd
	guard, output *os.File
	// silent is closed once all that the command has started has closed its output.
	exited, silent chan struct{}
	err            error
}

// Start runs the command. Stop has to be called even if it exits by itself.
func Start(c Command) (*Process, error) {
	guardInput, guard, guardErr := os.Pipe()
	output, outputWriter, outputErr := os.Pipe()
	defer guardInput.Close()
	defer outputWriter.Close()
	cmd := exec.Command("/bin/sh", append([]string{"-c", guardScript, "sh", c.Folder}, c.Args...)...)
	cmd.Dir = c.Dir
	cmd.Env = c.Env
	cmd.Stdout = outputWriter
	cmd.Stderr = outputWriter
	cmd.ExtraFiles = []*os.File{guardInput}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err := errors.Join(guardErr, outputErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_, _ = guard.Close(), output.Close()
		return nil, fmt.Errorf("starting %s: %w", c.Args[0], err)
	}
	p := &Process{cmd: cmd, guard: guard, output: output, exited: make(chan struct{}), silent: make(chan struct{})}
	go func() {
		defer close(p.exited)
		p.err = cmd.Wait()
	}()
	go func() {
		defer close(p.silent)
		readLines(output, c.Output)
	}()
	return p, nil
}

func readLines(input io.Reader, output func(string)) {
	reader := bufio.NewReaderSize(input, maxLineBytes)
	for {
		line, _, err := reader.ReadLine()
		if err != nil {
			return
		}
		output(string(line))
	}
}

// Exited is closed once the command itself has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Stop ends the whole session, with SIGKILL for what outlasts grace, and returns how the command ended. Output is not called afterwards.
func (p *Process) Stop(grace time.Duration) error {
	// The guard keeps the session's id from being given to another.
	session := p.cmd.Process.Pid
	_ = syscall.Kill(-session, syscall.SIGTERM)
	expired := time.After(grace)
	// A shell ends at once, while the program under it is still shutting down.
	if isClosedBefore(p.exited, expired) {
		isClosedBefore(p.silent, expired)
	}
	for _, pid := range allProcesses() {
		if member, err := unix.Getsid(pid); err == nil && member == session {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	<-p.exited
	isClosedBefore(p.silent, time.After(outputTimeout))
	_, _ = p.guard.Close(), p.output.Close()
	<-p.silent
	return p.err
}

func isClosedBefore(event <-chan struct{}, expired <-chan time.Time) bool {
	select {
	case <-event:
		return true
	case <-expired:
		return false
	}
}
