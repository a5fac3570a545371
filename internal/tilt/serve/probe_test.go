package serve

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProbeEndsAtEachChangeAndFailsWithItsHelper(t *testing.T) {
	dir, err := os.MkdirTemp("", "probe") // the test's own folder is too long for a socket
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "s")
	answers := make(chan bool)
	probe := func() { go func() { answers <- Probe(t.Context(), socket) }() }

	probe() // before the helper listens
	b, err := newProbeServer(socket)
	require.NoError(t, err)
	for _, ready := range []bool{true, false, true} {
		b.set(ready)
		assert.Equal(t, ready, <-answers)
		probe()
	}
	b.close()
	assert.False(t, <-answers)
}
