package probe_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/tilt/probe"
)

// newPipe returns a path that a shell would trip over, and a function that starts a probe of it.
func newPipe(t *testing.T) (string, func() (passes func() bool)) {
	path := filepath.Join(t.TempDir(), `a "b" $(c)`)
	command, err := probe.Create(path)
	require.NoError(t, err)
	_, err = probe.Create(path)
	require.NoError(t, err, "every load creates it")
	return path, func() func() bool {
		running := exec.CommandContext(t.Context(), command[0], command[1:]...)
		require.NoError(t, running.Start())
		return func() bool { return running.Wait() == nil }
	}
}

func TestAProbeEndsAtEachChange(t *testing.T) {
	path, start := newPipe(t)
	passes := start() // before the row's process runs
	w, err := probe.Open(path)
	require.NoError(t, err)
	defer w.Close()
	for _, ready := range []bool{true, false, true} {
		w.Set(ready)
		assert.Equal(t, ready, passes())
		passes = start()
	}
	w.Set(false)
	assert.False(t, passes())
}

func TestAnAnswerThatNoProbeTookIsWithdrawn(t *testing.T) {
	path, start := newPipe(t)
	w, err := probe.Open(path)
	require.NoError(t, err)
	w.Set(true)
	w.Set(false)
	assert.False(t, start()())

	w.Set(true)
	w.Close()
	next, err := probe.Open(path)
	require.NoError(t, err)
	defer next.Close()
	next.Set(true)
	next.Set(false)
	assert.False(t, start()(), "nor does it reach the row's next process")
}

func TestAProbeWhoseRowHasNoProcessEndsByItself(t *testing.T) {
	_, start := newPipe(t)
	assert.False(t, start()())
}
