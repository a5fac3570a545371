package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/crdlink/crdlink/internal/testenv"
)

// tiltfileHead has the three ways to wait for a Widget, and a dependent that says when it starts.
const tiltfileHead = `
load(%q, 'k8s_link')
docker_prune_settings(disable = True)
allow_k8s_contexts(k8s_context())
namespace = %q

def link(name, yaml, after = []):
    k8s_link(name, blob(yaml), namespace = namespace, resource_deps = after)

def _kubectl_wait(name, timeout):
    return ['kubectl', 'wait', '--namespace', namespace, '--for=condition=Ready', '--timeout', timeout, 'widget/' + name]

def wait(name, yaml, after = []):
    local_resource(name, _kubectl_wait(name, '5m'), resource_deps = after, allow_parallel = True)

def probed(name, yaml, after = []):
    check = probe(exec = exec_action(_kubectl_wait(name, '0')), period_secs = 1, timeout_secs = 30)
    local_resource(name, serve_cmd = ['sleep', '3600'], readiness_probe = check, resource_deps = after, allow_parallel = True)

def dependent(name, after):
    local_resource(name, 'echo > started', resource_deps = after, allow_parallel = True)
`

// tiltRun is one Tilt, in a home folder of its own.
type tiltRun struct {
	*process
	began time.Time
	// command runs Tilt in its environment.
	command []string
	home    string
	port    string
	// started has the time of each dependent's start.
	started  chan time.Time
	cleanups cleanups
}

// cleanups stands in for the test that testenv.TiltEnv expects, of which it uses only Cleanup.
type cleanups struct {
	testing.TB
	all []func()
}

func (c *cleanups) Cleanup(cleanup func()) { c.all = append(c.all, cleanup) }

func (c *cleanups) run() {
	for _, cleanup := range c.all {
		cleanup()
	}
}

// withTilt runs Tilt on the given calls while use runs. The context of use ends if Tilt does.
func (c *linkCluster) withTilt(ctx context.Context, namespace string, calls []string, use func(context.Context, *tiltRun) error) (err error) {
	t := &tiltRun{started: make(chan time.Time, len(calls))}
	defer t.cleanups.run()
	// Tilt is asked to stop rather than killed, so that it takes its children with it.
	if err := t.start(context.WithoutCancel(ctx), c, "up", namespace, calls); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()
	err = use(ctx, t)
	_ = t.cmd.Process.Signal(syscall.SIGTERM)
	defer time.AfterFunc(time.Minute, t.stop).Stop()
	if <-t.life.Done(); err != nil {
		return errors.Join(err, context.Cause(t.life))
	}
	return nil
}

func (t *tiltRun) start(ctx context.Context, c *linkCluster, subcommand, namespace string, calls []string) (err error) {
	if err := t.prepare(c, namespace, calls); err != nil {
		return err
	}
	command := t.tilt(subcommand, "--file", filepath.Join(t.home, "project", "Tiltfile"))
	if subcommand == "up" {
		command = append(command, "--stream")
	}
	t.began = time.Now()
	t.process, err = startProcess(ctx, t.home, command...)
	return err
}

func (t *tiltRun) prepare(c *linkCluster, namespace string, calls []string) (err error) {
	t.home, err = os.MkdirTemp(c.scratch, "")
	if err != nil {
		return err
	}
	tools, toolsErr := filepath.Abs(c.tools)
	program, programErr := os.ReadFile(filepath.Join(c.settings.bin, "crdlink"))
	t.port, err = freePort()
	if err := errors.Join(toolsErr, programErr, err); err != nil {
		return err
	}
	// The helper is a copy, since any other process that ran the same file would lower its PSS.
	helper, project := filepath.Join(t.home, "crdlink"), filepath.Join(t.home, "project")
	t.command = append([]string{"env", "PATH=" + tools + ":/usr/bin:/bin", "TMPDIR=" + t.home, "KUBECONFIG=" + c.Kubeconfig, "CRDLINK_BIN=" + helper},
		testenv.TiltEnv(&t.cleanups, t.home)...)
	tiltfile := fmt.Sprintf(tiltfileHead, filepath.Join(testenv.Root(), "extensions", "crdlink", "Tiltfile"), namespace) + strings.Join(calls, "\n")
	return errors.Join(
		os.WriteFile(helper, program, 0o700),
		os.Mkdir(project, 0o700),
		os.WriteFile(filepath.Join(project, "Tiltfile"), []byte(tiltfile), 0o600),
		t.listen(filepath.Join(project, "started")),
	)
}

// listen notes the time of each line that a dependent writes to a named pipe.
func (t *tiltRun) listen(path string) error {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return err
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	t.cleanups.Cleanup(func() { _ = pipe.Close() })
	go func() {
		for lines := bufio.NewScanner(pipe); lines.Scan(); {
			t.started <- time.Now()
		}
	}()
	return nil
}

func (t *tiltRun) tilt(subcommand string, args ...string) []string {
	return slices.Concat(t.command, []string{"tilt", subcommand, "--host", "127.0.0.1", "--port", t.port}, args)
}

func (t *tiltRun) awaitDependent(ctx context.Context) (time.Time, error) {
	select {
	case when := <-t.started:
		return when, nil
	case <-time.After(5 * time.Minute):
		return time.Time{}, errors.New("the dependent did not start")
	case <-ctx.Done():
		return time.Time{}, context.Cause(ctx)
	}
}

// rowsOf returns the calls for some rows, and for one dependent of them all. Each row has some Widgets and a pod.
func rowsOf(function string, rows, widgetsEach int) (calls []string) {
	var names []string
	for row := range rows {
		name := fmt.Sprint("row-", row)
		documents := []string{testenv.Pod{Name: name}.String()}
		for i := range widgetsEach {
			documents = append(documents, testenv.Widget(widgetName(name, i), 1))
		}
		calls = append(calls, fmt.Sprintf("%s(%q, %q)", function, name, strings.Join(documents, "---\n")))
		names = append(names, name)
	}
	return append(calls, fmt.Sprintf("dependent('app', %q.split())", strings.Join(names, " ")))
}

// widgetName gives a row's first Widget the row's own name, by which the plain waits know it.
func widgetName(row string, i int) string {
	if i == 0 {
		return row
	}
	return fmt.Sprint(row, "-", i)
}
