// Package background keeps named sandboxes running between commands. Each is
// served by a process of its own, which Up starts and Down ends.
package background

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/crdlink/crdlink/internal/sandbox"
)

// HomeEnv names the variable that moves the folders of named sandboxes.
const HomeEnv = "CRDLINK_SANDBOX_HOME"

const (
	readyLine = "ready\n"
	stopGrace = 30 * time.Second
)

// ErrRunning is Up's answer when there is nothing to start.
var ErrRunning = errors.New("already running")

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

// Sandbox is a named sandbox, running or not.
type Sandbox struct {
	name, dir string
}

// Named returns the sandbox of that name.
func Named(name string) (Sandbox, error) {
	if !validName.MatchString(name) {
		return Sandbox{}, fmt.Errorf("--name %.80q: use at most 63 lower-case letters, digits and dashes, with no dash first", name)
	}
	home, err := homeDir()
	return Sandbox{name: name, dir: filepath.Join(home, name)}, err
}

// Names lists the sandboxes that have a folder, running or not.
func Names() (names []string) {
	home, _ := homeDir()
	entries, _ := os.ReadDir(home)
	for _, entry := range entries {
		if entry.IsDir() && validName.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Kubeconfig returns the path of the kubeconfig, or says why the sandbox is not running.
func (s Sandbox) Kubeconfig() (string, error) {
	if err := s.checkFormat(); err != nil {
		return "", err
	}
	pid, err := s.owner()
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(s.path(kubeconfigLink)); err == nil && pid != 0 {
		return s.path(kubeconfigLink), nil
	}
	message := fmt.Sprintf("sandbox %q is not running: start it with `crdlink-sandbox up --name %s`", s.name, s.name)
	if last := s.errorOutput(); last != "" {
		message += "\nIt ended with: " + last
	}
	return "", errors.New(message)
}

// Up starts server, a command that calls Serve, and leaves it running once it is
// ready. What the server printed until then goes to warnings.
func (s Sandbox) Up(ctx context.Context, server *exec.Cmd, warnings io.Writer) error {
	lock, err := s.lockFolder(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, err := s.Kubeconfig(); err == nil {
		return fmt.Errorf("sandbox %q is %w", s.name, ErrRunning)
	}
	if _, err := s.clear(ctx); err != nil {
		return err
	}
	if err := s.spawn(ctx, server); err != nil {
		return errors.Join(err, os.RemoveAll(s.dir))
	}
	if printed := s.errorOutput(); printed != "" {
		fmt.Fprintln(warnings, printed)
		return os.Truncate(s.path(errorLog), 0)
	}
	return nil
}

func (s Sandbox) spawn(ctx context.Context, server *exec.Cmd) error {
	log, err := os.OpenFile(s.path(errorLog), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	server.Stderr = log
	server.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	serverInput, err := server.StdinPipe()
	if err != nil {
		return err
	}
	defer serverInput.Close()
	report, err := server.StdoutPipe()
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return fmt.Errorf("starting sandbox %q: %w", s.name, err)
	}

	defer context.AfterFunc(ctx, func() { _ = serverInput.Close() })()
	if line, _ := bufio.NewReader(report).ReadString('\n'); line == readyLine {
		return server.Process.Release()
	}
	err = server.Wait()
	if ctx.Err() != nil {
		return fmt.Errorf("sandbox %q was not started: %w", s.name, context.Cause(ctx))
	}
	if last := s.errorOutput(); last != "" {
		return errors.New(last)
	}
	return fmt.Errorf("sandbox %q ended while it was starting: %w", s.name, err)
}

// Serve runs the cluster until ctx ends or a component dies, in the process that Up started.
func (s Sandbox) Serve(ctx context.Context, opts sandbox.Options) error {
	if err := s.becomeOwner(); err != nil {
		return err
	}
	// Our input closes when Up ends. Before we are ready, that means nobody wants us.
	starting, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()

	// A killed predecessor's guard may still be removing its folder, so ours has another name.
	opts.Dir = s.clusterDir(os.Getpid())
	cluster, err := sandbox.Start(starting, opts)
	if err != nil {
		return err
	}
	err = os.Symlink(cluster.Kubeconfig, s.path(kubeconfigLink))
	if err == nil {
		_, err = io.WriteString(os.Stdout, readyLine)
	}
	if err == nil {
		select {
		case <-ctx.Done():
		case <-cluster.Done():
		}
	}
	return errors.Join(err, cluster.Stop(), cluster.Err())
}

// Down ends the sandbox, if it is running, and removes its folder.
func (s Sandbox) Down(ctx context.Context) (wasRunning bool, err error) {
	lock, err := s.lockFolder(ctx)
	if err != nil {
		return false, err
	}
	defer lock.Close()
	wasRunning, err = s.clear(ctx)
	if err != nil {
		return wasRunning, err
	}
	return wasRunning, os.RemoveAll(s.dir)
}

// clear ends the serving processes, if there are any, and empties the folder.
func (s Sandbox) clear(ctx context.Context) (wasRunning bool, err error) {
	// A folder of another format is left alone, and so are its processes. One that has lost its format may still have ours.
	formatErr := s.checkFormat()
	if formatErr != nil && !errors.Is(formatErr, fs.ErrNotExist) {
		return false, formatErr
	}
	finders := []func() (int, error){s.owner, s.guardedServer}
	if formatErr != nil {
		finders = []func() (int, error){s.guardedServer}
	}
	for _, find := range finders {
		stopped, err := s.stopAll(ctx, find)
		wasRunning = wasRunning || stopped
		if err != nil {
			return wasRunning, err
		}
	}
	switch {
	case formatErr != nil && wasRunning:
		return true, fmt.Errorf("sandbox %q is stopped, but %w", s.name, formatErr)
	case formatErr != nil:
		return false, formatErr
	}
	return wasRunning, s.reset()
}

// stopAll ends serving processes until find gives 0.
func (s Sandbox) stopAll(ctx context.Context, find func() (int, error)) (stopped bool, err error) {
	for {
		pid, err := find()
		if err != nil || pid == 0 {
			return stopped, err
		}
		if err := stop(ctx, pid, find); err != nil {
			return true, fmt.Errorf("stopping sandbox %q (pid %d): %w", s.name, pid, err)
		}
		stopped = true
	}
}

func stop(ctx context.Context, pid int, find func() (int, error)) error {
	// On Linux this pins the process, so a signal after the check below cannot reach another.
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	sig := syscall.SIGTERM
	deadline := time.Now()
	for {
		if found, err := find(); err != nil || found != pid {
			return err
		}
		if !time.Now().Before(deadline) {
			if err := process.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
				return err
			}
			sig = syscall.SIGKILL
			deadline = time.Now().Add(stopGrace)
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func (s Sandbox) errorOutput() string {
	data, _ := os.ReadFile(s.path(errorLog))
	return strings.TrimSpace(string(data))
}
