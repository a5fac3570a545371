package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// InterruptWhileReading starts cmd, sends Ctrl-C while it waits for input, and returns its exit status.
// Its standard input is also the file "fifo" in its folder.
func InterruptWhileReading(t testing.TB, cmd *exec.Cmd) int {
	t.Helper()
	cmd.Dir = t.TempDir()
	path := filepath.Join(cmd.Dir, "fifo")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	defer fifo.Close()
	cmd.Stdin = fifo
	process := Start(t, cmd)
	// This is more than a pipe holds, so once it is written, the program is reading.
	written := make(chan error, 1)
	go func() {
		_, err := fifo.WriteString(strings.Repeat("# more to come\n", 100_000))
		written <- err
	}()
	Until(t, "the program reads its input", func() bool { return len(written) > 0 })
	require.NoError(t, <-written)
	process.Stop()
	return process.Wait()
}
