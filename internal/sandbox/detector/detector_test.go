package detector

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

func monitorOf(t *testing.T, text string) (Monitor, error) {
	path := filepath.Join(t.TempDir(), "monitor.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return ReadMonitor(path)
}

func TestAPluginsResultBecomesACondition(t *testing.T) {
	monitor, err := monitorOf(t, `{"pluginConfig": {"max_output_length": 12},
		"conditions": [{"type": "Bad", "reason": "Fine", "message": "all is well"}], "rules": [{"condition": "Bad", "reason": "Broken", "args": ["arg"]}]}`)
	require.NoError(t, err)
	shell := func(script string) []string { return []string{"sh", "-c", script} }
	for name, c := range map[string]struct {
		command []string
		timeout time.Duration
		want    string
	}{
		"0":              {shell("echo unused"), time.Minute, "False Fine: all is well"},
		"1":              {shell(`echo " $NODE_NAME $0 "; echo unused >&2; exit 1`), time.Minute, "True Broken: n1 arg"},
		"long output":    {shell("echo 0123456789abcdef; exit 1"), time.Minute, "True Broken: 0123456789ab"},
		"2":              {shell("echo why; exit 2"), time.Minute, "Unknown Fine: why"},
		"any other code": {shell("exit 7"), time.Minute, "Unknown Fine: exit status 7"},
		"a signal":       {shell("kill -9 $$"), time.Minute, "Unknown Fine: signal: killed"},
		"a timeout":      {shell("exec sleep 60"), 50 * time.Millisecond, "Unknown Fine: "},
		"no plugin":      {[]string{"./absent"}, time.Minute, "Unknown Fine: fork/exec ./absent"},
	} {
		t.Run(name, func(t *testing.T) {
			monitor.PluginConfig.Timeout.Duration = c.timeout
			found, _ := Detector{Monitor: monitor, Command: c.command}.check(t.Context(), "n1")
			got := fmt.Sprintf("%s %s: %s", found.Status, found.Reason, found.Message)
			if found.Status == "Unknown" {
				assert.True(t, strings.HasPrefix(got, c.want), got)
			} else {
				assert.Equal(t, c.want, got)
			}
		})
	}
}

func TestWhatTheStandInCannotPlayIsRefused(t *testing.T) {
	for _, text := range []string{
		`{`,
		`{}`,
		`{"conditions": [{"type": "A"}], "rules": [{"condition": "B"}]}`,
		`{"conditions": [{"type": "A"}], "rules": [{"condition": "A"}, {"condition": "A"}]}`,
	} {
		_, err := monitorOf(t, text)
		assert.ErrorContains(t, err, "monitor.json: ", text)
	}
	assert.ErrorContains(t, Detector{Selector: "a=b c"}.Run(t.Context(), &rest.Config{}), `the node selector "a=b c"`)
}
