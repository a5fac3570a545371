package testenv

import (
	"flag"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// CostlyProperty is rapid.Check with a fixed seed and few cases, for a property whose cases use a cluster.
// RAPID_SEED and RAPID_CHECKS still override these. Rapid's settings are global, so the test must not be parallel.
func CostlyProperty(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.checks": strconv.Itoa(cases), "rapid.seed": "1", "rapid.shrinktime": "1s"} {
		setting := flag.Lookup(name)
		if before := setting.Value.String(); before == setting.DefValue && os.Getenv(strings.ToUpper(strings.Replace(name, ".", "_", 1))) == "" {
			require.NoError(t, setting.Value.Set(value))
			t.Cleanup(func() { require.NoError(t, setting.Value.Set(before)) })
		}
	}
	rapid.Check(t, property)
}
