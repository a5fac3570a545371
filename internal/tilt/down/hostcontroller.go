package down

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

// startController returns a function that stops the command and waits for it.
func startController(ctx context.Context, h load.HostCommand, session tilt.Session, out io.Writer) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, h.Args[0], h.Args[1:]...)
	cmd.Dir = h.Dir
	cmd.Env = os.Environ()
	cmd.Stdout = out
	cmd.Stderr = out
	for name, value := range h.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, "KUBECONFIG="+tilt.PinnedKubeconfig(session.Folder))
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, fmt.Errorf("starting a controller for its finalizers: %w", err)
	}
	return func() { cancel(); _ = cmd.Wait() }, nil
}
