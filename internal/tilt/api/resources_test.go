package api

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyDependenciesExcuseAResource(t *testing.T) {
	var shown map[string]UIResource
	require.NoError(t, json.Unmarshal([]byte(`{
		"direct":   {"status": {"waiting": {"reason": "waiting-for-dep", "on": [{"name": "watcher"}]}}},
		"indirect": {"status": {"waiting": {"reason": "waiting-for-dep", "on": [{"name": "indirect"}, {"name": "direct"}]}}},
		"loading":  {"status": {"waiting": {"reason": "tiltfile-reload", "on": [{"name": "watcher"}]}}}}`), &shown))
	for name, want := range map[string]bool{"direct": true, "indirect": true, "loading": false, "unknown": false} {
		assert.Equal(t, want, Resources(shown).WaitsFor(name, "watcher"), name)
	}
}
