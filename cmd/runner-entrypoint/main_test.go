package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

func start(t *testing.T, listener string, env ...string) *testenv.Process {
	assets := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(assets, "bin"), 0o755))
	for name, body := range map[string]string{"config.sh": "", "bin/Runner.Listener": listener} {
		require.NoError(t, os.WriteFile(filepath.Join(assets, name), []byte("#!/bin/sh\n"+body), 0o755))
	}
	cmd := exec.Command(testenv.Binary(t, "runner-entrypoint"))
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "RUNNER_ASSETS_DIR=" + assets, "RUNNER_HOME=" + t.TempDir()}, env...)
	return testenv.Start(t, cmd)
}

var complete = []string{"RUNNER_NAME=r", "RUNNER_TOKEN=secret", "RUNNER_ORG=octo"}

func TestFailuresReachTheExitStatus(t *testing.T) {
	assert.Contains(t, start(t, "exit 0").Fails().Output(), "RUNNER_TOKEN is not set")
	assert.Contains(t, start(t, "exit 1", complete...).Fails().Output(), "fatal")
	start(t, "exit 0", complete...).Succeeds()
}

func TestTerminationReachesTheListenerAsAnInterrupt(t *testing.T) {
	p := start(t, "trap 'echo interrupted; exit 0' INT; echo Listening; while :; do sleep 0.02; done", complete...)
	p.AwaitOutput("Listening")
	require.NoError(t, syscall.Kill(p.PID(), syscall.SIGTERM))
	assert.Contains(t, p.Succeeds().Output(), "interrupted")
}
