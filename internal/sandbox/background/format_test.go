package background

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// lockEnv names the file that a copy of the test binary is to lock, in the place of a serving process.
const lockEnv = "CRDLINK_TEST_OWNER_LOCK"

func TestMain(m *testing.M) {
	if path := os.Getenv(lockEnv); path != "" {
		if err := holdAsTheFirstReleaseDid(path); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// holdAsTheFirstReleaseDid does not call becomeOwner, so that the test fails if the kind of lock changes.
func holdAsTheFirstReleaseDid(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		return err
	}
	fmt.Println("locked")
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// The first release's `up` made this folder. Its keys, logs and data are left out, and so is the link to the
// kubeconfig, which is absolute. Do not regenerate it: a new format needs a new folder.
func TestTheFirstReleasesSandboxIsFoundAndStopped(t *testing.T) {
	home := t.TempDir()
	t.Setenv(HomeEnv, home)
	dir := filepath.Join(home, "old")
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/folder-format-1")))
	kubeconfig := filepath.Join(dir, "cluster-28840", "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, nil, 0o600))
	require.NoError(t, os.Symlink(kubeconfig, filepath.Join(dir, "kubeconfig")))

	assert.Equal(t, []string{"old"}, Names())
	old, err := Named("old")
	require.NoError(t, err)
	_, err = old.Kubeconfig()
	assert.ErrorContains(t, err, "is not running")

	server := startLockHolder(t, filepath.Join(dir, "owner.lock"))
	found, err := old.Kubeconfig()
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(dir, "kubeconfig"), found)

	wasRunning, err := old.Down(t.Context())
	require.NoError(t, err)
	require.True(t, wasRunning)
	assert.EqualError(t, server.Wait(), "signal: terminated")
	assert.NoDirExists(t, dir)
}

func startLockHolder(t *testing.T, path string) *exec.Cmd {
	holder := exec.CommandContext(t.Context(), os.Args[0])
	holder.Env = append(os.Environ(), lockEnv+"="+path)
	_, err := holder.StdinPipe() // it ends when this closes
	require.NoError(t, err)
	output, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	require.Equal(t, "locked\n", line)
	return holder
}
