package main

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

const waitLimit, pollInterval = 2 * time.Minute, 20 * time.Millisecond

// user runs the real binary with a folder of their own. Every process that they
// start has that folder on its command line, which is how leftovers are found.
type user struct {
	t   *testing.T
	dir string
}

func newUser(t *testing.T) user {
	t.Parallel()
	u := user{t: t, dir: filepath.Join(t.TempDir(), "a user's $folder")}
	require.NoError(t, os.MkdirAll(u.path("tmp"), 0o700))
	return u
}

func (u user) path(name string) string {
	return filepath.Join(u.dir, name)
}

// command finds the control plane as a user of the checkout would: beside bin/, not on PATH.
func (u user) command(args ...string) *exec.Cmd {
	binary := testenv.Binary(u.t, "crdlink-sandbox")
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir = u.dir
	cmd.Env = []string{
		"PATH=/usr/bin:/bin", "HOME=" + u.dir, "TMPDIR=" + u.path("tmp"),
		"CRDLINK_SANDBOX_HOME=" + u.path("home"), "KUBECTL=" + testenv.Tool(u.t, "kubectl"),
	}
	return cmd
}

// script runs shell text in a sandbox. In it, `linger` is a child that never ends by itself.
func (u user) script(text string) *exec.Cmd {
	const linger = `linger() { sh -c 'touch lingering; while sleep 0.1; do :; done' "$0"; }; `
	return u.command("run", "--", "sh", "-c", linger+text, u.dir)
}

// result is how a command ended.
type result struct {
	status         int
	stdout, stderr string
}

// start sends output to files, since a pipe would make Wait wait for leftovers too.
func (u user) start(cmd *exec.Cmd) (wait func() result) {
	u.t.Helper()
	capture := func() *os.File {
		f, err := os.CreateTemp(u.dir, "output")
		require.NoError(u.t, err)
		return f
	}
	read := func(f *os.File) string {
		data, err := os.ReadFile(f.Name())
		require.NoError(u.t, err)
		require.NoError(u.t, f.Close())
		return string(data)
	}
	stdout, stderr := capture(), capture()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	require.NoError(u.t, cmd.Start())
	return func() result {
		_ = cmd.Wait() // the status tells
		return result{status: cmd.ProcessState.ExitCode(), stdout: read(stdout), stderr: read(stderr)}
	}
}

func (u user) run(args ...string) result {
	u.t.Helper()
	return u.start(u.command(args...))()
}

func (u user) awaitFile(name string) {
	u.t.Helper()
	require.EventuallyWithT(u.t, func(t *assert.CollectT) { assert.FileExists(t, u.path(name)) }, waitLimit, pollInterval)
}

// awaitProcess returns the pid of this user's one process that has text on its command line.
func (u user) awaitProcess(text string) int {
	u.t.Helper()
	var pids []int
	require.Eventually(u.t, func() bool {
		pids = slices.Collect(maps.Keys(testenv.Processes(u.t, u.dir, text)))
		return len(pids) == 1
	}, waitLimit, pollInterval)
	return pids[0]
}

func (u user) killProcess(text string) {
	u.t.Helper()
	require.NoError(u.t, syscall.Kill(u.awaitProcess(text), syscall.SIGKILL))
}

func (u user) assertNothingLeft(t assert.TestingT) {
	assert.Empty(t, testenv.Processes(u.t, u.dir))
	entries, err := os.ReadDir(u.path("tmp"))
	assert.NoError(t, err)
	assert.Empty(t, entries)
}

func (u user) awaitNothingLeft() {
	u.t.Helper()
	require.EventuallyWithT(u.t, func(t *assert.CollectT) { u.assertNothingLeft(t) }, waitLimit, pollInterval)
}
