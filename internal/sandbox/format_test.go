package sandbox

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The lock is taken by hand, as the first release took it, so that the test fails if its name or kind changes.
func TestTheFirstReleasesFolderIsSweptOnlyOnceItIsUnlocked(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "crdlink-sandbox-1")
	require.NoError(t, os.CopyFS(dir, os.DirFS("background/testdata/folder-format-1/cluster-28840")))
	lock, err := os.Open(filepath.Join(dir, "sandbox.v1.lock"))
	require.NoError(t, err)
	defer lock.Close()

	require.NoError(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	sweep(parent)
	assert.DirExists(t, dir)

	require.NoError(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_UN))
	sweep(parent)
	assert.NoDirExists(t, dir)
}
