package inside

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

// daemons runs the node's programs. As process 1, it also collects every orphan.
type daemons struct {
	end func(error)

	mu    sync.Mutex
	names map[int]string
}

type daemonError struct {
	name   string
	status unix.WaitStatus
}

func (e *daemonError) Error() string {
	if e.status.Signaled() {
		return fmt.Sprintf("%s: signal: %s", e.name, e.status.Signal())
	}
	return fmt.Sprintf("%s: exit status %d", e.name, e.status.ExitStatus())
}

func newDaemons(end func(error)) *daemons { return &daemons{end: end, names: map[int]string{}} }

func searchPath() string { return toolsFolder + ":" + strings.Join(layout.SystemPath, ":") }

func (d *daemons) start(name string, env []string, args ...string) error {
	log, err := os.OpenFile(shared(name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(toolsFolder, name), args...)
	cmd.Env = append([]string{"PATH=" + searchPath(), "HOME=/root"}, env...)
	cmd.Stdout = log
	cmd.Stderr = log
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", name, err)
	}
	d.names[cmd.Process.Pid] = name
	return cmd.Process.Release()
}

// reap takes every child's status, so nothing else in this process may wait for one once it runs.
func (d *daemons) reap(ctx context.Context) {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGCHLD)
	for {
		d.collect()
		select {
		case <-ended:
		case <-ctx.Done():
			return
		}
	}
}

func (d *daemons) collect() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if err != nil || pid <= 0 {
			return
		}
		if name := d.names[pid]; name != "" {
			d.end(&daemonError{name, status})
		}
	}
}
