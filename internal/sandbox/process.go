package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/crdlink/crdlink/internal/sandbox/egress"
	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

// GuardName and the sandbox's folder end the command line of its guard, whose parent is the process that called Start.
const GuardName = "crdlink-sandbox-guard"

// guardScript waits for its input to close, which happens however this process ends, SIGKILL included. It then
// removes the folder, with this program's help if a real node has left files of other users, and kills its own group.
const guardScript = `trap '' HUP INT TERM; read -r _; if [ -d "$1/` + layout.RootFolder + `" ]; then "$PROGRAM" ` + RemoveCommand + ` "$1"; else rm -rf -- "$1"; fi; kill -s KILL 0`

// RemoveCommand is the hidden one that calls RemoveFolder.
const RemoveCommand = "remove-folder"

// processGroup holds the components, led by a guard that outlives this process
// just long enough to clean up. Being a group of their own, they get none of
// the terminal's signals.
type processGroup struct {
	// dir is the components' working directory.
	dir        string
	guard      *exec.Cmd
	guardInput io.Closer
}

func newProcessGroup(dir string) (*processGroup, error) {
	guard := exec.Command("/bin/sh", "-c", guardScript, GuardName, dir)
	self, _ := os.Executable() // a real node does not start without it
	guard.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH"), "PROGRAM=" + self}
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	guardInput, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the shell that cleans up after a crash: %w", err)
	}
	return &processGroup{dir: dir, guard: guard, guardInput: guardInput}, nil
}

func (g *processGroup) kill() error {
	// The guard is not reaped before this, so the group's id is still ours.
	_ = syscall.Kill(-g.guard.Process.Pid, syscall.SIGKILL)
	_ = g.guardInput.Close()
	_ = g.guard.Wait()
	return nil
}

// process is one running component.
type process struct {
	cmd    *exec.Cmd
	killed atomic.Bool
	exited chan struct{}
}

// start runs binary in the group, and calls onDeath if it ends without being told to.
func (g *processGroup) start(binary string, flags []string, input io.Reader, logPath string, onDeath func(error)) (*process, error) {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return nil, err
	}
	log, err := openLog(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	p := &process{cmd: exec.Command(binary, flags...), exited: make(chan struct{})}
	p.cmd.Stdin = input
	p.cmd.Stdout = log
	p.cmd.Stderr = log
	p.cmd.Dir = g.dir
	p.cmd.Env = componentEnv()
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.guard.Process.Pid}
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s (is it built for this machine?): %w", filepath.Base(binary), err)
	}
	go func() {
		defer close(p.exited)
		if err := p.cmd.Wait(); !p.killed.Load() {
			onDeath(died(filepath.Base(binary), err, logPath))
		}
	}()
	return p, nil
}

func componentEnv() []string {
	// With an HTTP proxy, the egress router would be asked for that proxy, and not for a Service or a pod.
	noProxy := "NO_PROXY=" + strings.Join([]string{".svc", "10.0.0.0/8", egress.MetricsHost, egress.KubeletIP, cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))}, ",")
	// Inside a pod, these would make the components look for that pod's cluster.
	return append(os.Environ(), noProxy, "KUBERNETES_SERVICE_HOST=", "KUBERNETES_SERVICE_PORT=")
}

// kill skips the graceful shutdown, which takes seconds and saves nothing that is kept.
func (p *process) kill() error {
	p.killed.Store(true)
	if err := p.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stopping %s: %w", filepath.Base(p.cmd.Path), err)
	}
	<-p.exited
	return nil
}

// componentError is the death of a component. It carries the end of the log,
// since the log goes with the folder.
type componentError struct {
	name    string
	cause   error
	logTail string
}

func died(name string, cause error, logPath string) *componentError {
	if cause == nil {
		cause = errors.New("it gave no error")
	}
	return &componentError{name: name, cause: cause, logTail: describeLog(logPath)}
}

func (e *componentError) Error() string {
	return fmt.Sprintf("%s stopped unexpectedly (%v). %s", e.name, e.cause, e.logTail)
}

func (e *componentError) Unwrap() error { return e.cause }

// describeLog quotes the last lines of a log, for the end of an error message.
func describeLog(path string) string {
	const maxLines, maxBytes = 15, 8 << 10
	f, err := os.Open(path)
	if err != nil {
		return fmt.Sprintf("Its log cannot be read: %v", err)
	}
	defer f.Close()
	_, _ = f.Seek(-maxBytes, io.SeekEnd) // fails on a shorter log, which is then read whole
	data, _ := io.ReadAll(io.LimitReader(f, maxBytes))
	text := strings.TrimSpace(strings.ToValidUTF8(string(data), ""))
	if text == "" {
		return "Its log is empty."
	}
	lines := strings.Split(text, "\n")
	return "The end of its log:\n  " + strings.Join(lines[max(len(lines)-maxLines, 0):], "\n  ")
}
