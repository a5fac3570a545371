package foreground

import (
	_ "embed" // for the guard's script
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

//go:embed guard.sh
var guardScript string

// command is the user's command and the guard that ends it if this process cannot.
//
// On a terminal it stays in our process group, so that it can read keys and
// Ctrl-C and Ctrl-Z work as they do without us. Elsewhere it leads a group of
// its own, so that signals and the clean-up reach what it starts.
type command struct {
	cmd      *exec.Cmd
	terminal *os.File
	exited   chan struct{}

	guard       *exec.Cmd
	guardInput  io.Closer
	terminating bool
}

func startCommand(argv []string, env string) (*command, error) {
	c := &command{cmd: exec.Command(argv[0], argv[1:]...), terminal: findTerminal(), exited: make(chan struct{})}
	c.cmd.Stdin = os.Stdin
	c.cmd.Stdout = os.Stdout
	c.cmd.Stderr = os.Stderr
	c.cmd.Env = append(os.Environ(), env)
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: c.terminal == nil}

	// The guard starts first: starting it second would leave the command unguarded for as long as that takes.
	c.guard = exec.Command("/bin/sh", "-c", guardScript, "crdlink-sandbox-guard")
	c.guard.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	c.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	guardInput, err := c.guard.StdinPipe()
	if err == nil {
		err = c.guard.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the shell that cleans up after a crash: %w", err)
	}
	c.guardInput = guardInput

	if err := c.cmd.Start(); err != nil {
		c.terminate()
		_ = c.guard.Wait()
		return nil, fmt.Errorf("starting %s: %w", argv[0], err)
	}
	_, _ = io.WriteString(guardInput, strconv.Itoa(c.target())+"\n") // fails only if someone killed the guard
	go func() {
		defer close(c.exited)
		_ = c.cmd.Wait() // finish reads the status
	}()
	return c, nil
}

func findTerminal() *os.File {
	for _, f := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		if term.IsTerminal(int(f.Fd())) {
			return f
		}
	}
	return nil
}

// target is what kill(2) takes to reach the command, and its group if it has one.
func (c *command) target() int {
	if c.terminal == nil {
		return -c.cmd.Process.Pid
	}
	return c.cmd.Process.Pid
}

// forward passes on a signal, unless the terminal has already sent it to the
// command: Tilt takes a second Ctrl-C as an order to skip its shutdown.
func (c *command) forward(sig syscall.Signal) {
	if c.terminal != nil && (sig == syscall.SIGINT || sig == syscall.SIGQUIT) {
		if group, err := unix.IoctlGetInt(int(c.terminal.Fd()), unix.TIOCGPGRP); err == nil && group == syscall.Getpgrp() {
			return
		}
	}
	_ = syscall.Kill(c.target(), sig) // it may have just exited
}

// terminate has the guard end the command and what it started.
func (c *command) terminate() {
	c.terminating = true
	_ = c.guardInput.Close()
}

// finish ends whatever the exited command left in its group, and returns its status.
func (c *command) finish() int {
	if c.terminal != nil && !c.terminating {
		_ = c.guard.Process.Kill() // its target is a pid that is no longer ours
	}
	c.terminate()
	_ = c.guard.Wait()

	status := c.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return statusSignalBase + int(status.Signal())
	}
	return status.ExitStatus()
}
