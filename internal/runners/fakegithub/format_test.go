package fakegithub

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

// The first release wrote this state. Do not regenerate it: a new format needs a new file.
func TestTheFirstReleasesStateFileOpens(t *testing.T) {
	released, err := os.ReadFile("testdata/state-format-1.json")
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "state.json")
	require.NoError(t, os.WriteFile(path, released, 0o600))

	r := start(t, Options{StateFile: path})
	rewritten, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.JSONEq(t, string(released), string(rewritten), "a start writes back all that it has read")
	assert.Len(t, r.Runners(repository), 2)
	assert.Len(t, r.Runners(organization), 1)
	assert.Len(t, r.LostJobs(), 1)

	r.clock.Step(2 * time.Minute)
	testenv.Until(t, "the stored job to end", func() bool { return r.Hosts()["busy"].Done })
}
