package tools

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The first release installed this folder. Do not regenerate it: a new format needs a new folder.
func TestTheFirstReleasesFolderOfToolsOpens(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/folder-format-1")))

	host := honest("two")
	require.NoError(t, Install(t.Context(), dir, host.publish(t, "1", ""), Releases, io.Discard))
	assert.Zero(t, host.requests.Load(), "the installed version is recognised")

	require.NoError(t, Install(t.Context(), dir, host.publish(t, "2", ""), Releases, io.Discard))
	assert.Equal(t, "two", read(t, dir, "tool"))
	assert.Equal(t, []string{"lock", "tool.version"}, list(t, dir, ".state-v1"))
}
