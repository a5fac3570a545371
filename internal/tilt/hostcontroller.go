package tilt

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// hostCommand is a controller that runs as a local resource. Tilt starts none of
// those under `tilt down`, so it is started again for its finalizers.
type hostCommand struct {
	Args []string          `json:"args"`
	Env  map[string]string `json:"env,omitempty"`
	Dir  string            `json:"dir"`
}

// start returns a function that stops the command and waits for it.
func (h hostCommand) start(ctx context.Context, out io.Writer) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, h.Args[0], h.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = h.Dir, os.Environ(), out, out
	for name, value := range h.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, fmt.Errorf("starting a controller for its finalizers: %w", err)
	}
	return func() { cancel(); _ = cmd.Wait() }, nil
}

// Port answers with a free loopback port, for a host controller's health check.
func Port(in io.Reader, out io.Writer) error {
	return answer(in, out, func(call) (reply, error) {
		var err error
		// The kernel gives none of these to outgoing connections, so one stays free until its row starts.
		for range 100 {
			var listener net.Listener
			port := 11000 + rand.IntN(9000)
			if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
				return reply{Port: port}, listener.Close()
			}
		}
		return reply{}, fmt.Errorf("finding a free port: %w", err)
	})
}
