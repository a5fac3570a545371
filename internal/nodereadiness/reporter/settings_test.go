package reporter

import (
	"log/slog"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func settingsWith(changes map[string]string) (s Settings, logged string, err error) {
	env := map[string]string{"NODE_NAME": "n", "CONDITION_TYPE": "example.com/Up", "CHECK_ENDPOINT": "https://localhost/"}
	maps.Copy(env, changes)
	var log strings.Builder
	s, err = ReadSettings(func(name string) string { return env[name] }, slog.New(slog.NewTextHandler(&log, nil)))
	return s, log.String(), err
}

func TestABadOptionalValueIsLoggedAndTheDefaultUsed(t *testing.T) {
	defaults := Settings{node: "n", condition: "example.com/Up", endpoint: "https://localhost/", interval: 30 * time.Second, heartbeat: 5 * time.Minute, MetricsAddress: ":9445"}
	for _, name := range []string{"CHECK_INTERVAL", "HEARTBEAT_PERIOD", "IMPERSONATE_NODE"} {
		for _, value := range []string{"", "0", "-1s", "30", "soon"} {
			s, logged, err := settingsWith(map[string]string{name: value})
			require.NoError(t, err)
			assert.Equal(t, defaults, s)
			assert.Equal(t, value != "", strings.Contains(logged, `level=ERROR msg="`+name), "%s=%s", name, value)
		}
	}
}

func TestABadRequiredValueIsRefused(t *testing.T) {
	for name, values := range map[string][]string{
		"NODE_NAME":      {""},
		"CONDITION_TYPE": {"", "Ready", "DiskPressure", "bad type!"},
		"CHECK_ENDPOINT": {"", "localhost:80", "/healthz", "ftp://localhost", "http://", "http://:80", "http://user:hunter2@local host"},
	} {
		for _, value := range values {
			_, _, err := settingsWith(map[string]string{name: value})
			require.ErrorContains(t, err, name, value)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}
