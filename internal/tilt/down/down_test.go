package down

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

func TestWhichStarlarkCanTellThatItIsGoingDown(t *testing.T) {
	for text, want := range map[string]bool{
		`x = config.tilt_subcommand == "down"`:                true,
		`x = "down" not in sys.argv`:                          true,
		`command = config.tilt_subcommand`:                    true,
		`x = config.tilt_subcommand in ("up", "down")`:        true,
		`x = getattr(config, "tilt_subcommand")`:              true,
		"def f():\r\n  return config.tilt_subcommand[0]\r\n":  true,
		`x = config.tilt_subcommand == "ci" and y == "down"`:  false,
		`x = "up" != config.tilt_subcommand`:                  false,
		`x = config.tilt_subcommand not in ["up", "ci"]`:      false,
		`# config.tilt_subcommand == "down"`:                  false,
		`"""Reads config.tilt_subcommand == 'down' here."""`:  false,
		"data:\n  test: config.tilt_subcommand == \"down\"\n": false,
	} {
		assert.Equal(t, want, parseUsage("Tiltfile", []byte(text)).tellsDown != "", text)
	}
}

func TestWhichStarlarkOnlyLeavesThingsOut(t *testing.T) {
	for text, want := range map[string]bool{
		"if 'down' not in sys.argv:\n  k8s_yaml('db.yaml')":                      true,
		"if config.tilt_subcommand != 'down':\n  local('make')\n  k8s_link('a')": true,
		"def button():\n  if config.tilt_subcommand == 'down':\n    return\n":    true,
		"if config.tilt_subcommand == 'down':\n  local('helm uninstall a')":      false,
		"if config.tilt_subcommand != 'down':\n  yaml = 'plain.yaml'":            false,
		"if config.tilt_subcommand != 'down':\n  files.pop()":                    false,
		"if 'down' not in sys.argv:\n  up()\nelse:\n  down()":                    false,
	} {
		used := parseUsage("Tiltfile", []byte(text))
		assert.NotEmpty(t, used.tellsDown, text)
		assert.Equal(t, want, used.actsOnDown == "", text)
	}
}

func TestAChoiceOfResourcesIsDoubtedOnlyWhereItCanHangOnTheSubcommand(t *testing.T) {
	const tells, selects = "down = config.tilt_subcommand == 'down'\n", "config.set_enabled_resources([])\n"
	for name, c := range map[string]struct {
		main, other string
		doubted     bool
	}{
		"in one file":                     {main: tells + selects, doubted: true},
		"through a load":                  {main: "load('other', 'down')\n" + selects, other: tells, doubted: true},
		"through an extension's function": {main: tells, other: selects, doubted: true},
		"in a file named as Python":       {main: "load('lib.py', 'spare')\n", doubted: true},
		"an extension tests for itself":   {main: selects, other: tells},
		"our own extension tests":         {main: "load('extensions/crdlink/helper.star', 'x')\n" + selects},
	} {
		dir := t.TempDir()
		extension := filepath.Join(dir, "extensions", "crdlink")
		require.NoError(t, os.MkdirAll(extension, 0o700))
		for path, text := range map[string]string{"Tiltfile": c.main, "other": c.other, "lib.py": tells + selects, "extensions/crdlink/helper.star": tells} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, path), []byte(text), 0o600))
		}
		used := usageOf(filepath.Join(dir, "Tiltfile"), []string{filepath.Join(dir, "other")}, extension)
		assert.Equal(t, c.doubted, used.selectsOnDown != "", name)
	}
}

func TestTiltsListOfObjects(t *testing.T) {
	listed, err := parseListing(`Loading
Error: No object identified by the fragment "crdlink-no-such-object" could be found. Possible objects are: "a\\:b:ClusterRole:default", "w:Widget:team", "row-1f:CrdlinkRow:default"
`)
	require.NoError(t, err)
	assert.True(t, listed.has(manifest.Ref{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "a:b"}))
	assert.True(t, listed.has(manifest.Ref{Kind: "Widget", Namespace: "team", Name: "w"}))
	assert.False(t, listed.has(manifest.Ref{Kind: "Widget", Name: "w"}))
	assert.Equal(t, []string{"1f"}, listed.rows.UnsortedList())

	_, err = parseListing("Error in fail: a typo\n")
	assert.ErrorContains(t, err, "a typo")
}
