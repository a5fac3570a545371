package stages

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const configurationHead = "apiVersion: config.kwok.x-k8s.io/v1alpha1\nkind: KwokConfiguration\n"

func folderOf(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return folder
}

func TestLaterConfigurationWinsFieldByField(t *testing.T) {
	set, err := loadText(t, configurationHead+"options: {cidr: 10.1.0.0/16, nodePort: 1, manageAllNodes: true, enableCRDs: [Stage]}\n---\n"+
		configurationHead+"options: {nodePort: 2, nodeLeaseDurationSeconds: 0}\n---\n"+configurationHead+"options:\n")
	require.NoError(t, err)
	assert.Equal(t, Configuration{CIDR: "10.1.0.0/16", NodePort: 2, ManageAllNodes: true, NodeLeaseDurationSeconds: new(uint)}, set.Configuration)
	require.Len(t, set.Warnings, 1)
	assert.Contains(t, set.Warnings[0], "options.enableCRDs: no effect")
}

func TestUnknownKindsAreSkippedWithAWarning(t *testing.T) {
	for _, other := range []string{
		"{apiVersion: kwok.x-k8s.io/v1alpha1, kind: ClusterExec, metadata: {name: other}}",
		"{apiVersion: config.kwok.x-k8s.io/v1alpha1, kind: KwokctlConfiguration, metadata: {name: other}}",
		"{apiVersion: kargo.akuity.io/v1alpha1, kind: Stage, metadata: {name: other}}",
	} {
		folder := folderOf(t, map[string]string{"mine.yaml": goodStage, "other.yaml": other})
		set, err := Load(filepath.Join(folder, "mine.yaml"), filepath.Join(folder, "other.yaml"))
		require.NoError(t, err)
		assert.Len(t, set.stages, 1)
		require.Len(t, set.Warnings, 2)
		assert.Contains(t, set.Warnings[1], `"other": skipped`)
	}
}

func TestLoadFromStandardInput(t *testing.T) {
	input, err := os.Open(filepath.Join(folderOf(t, map[string]string{"in": goodStage + "  weight: heavy"}), "in"))
	require.NoError(t, err)
	defer input.Close()
	defer func(original *os.File) { os.Stdin = original }(os.Stdin)
	os.Stdin = input
	_, err = Load("-")
	assert.ErrorContains(t, err, `standard input:1: Stage "mine": spec.weight`)
}

func TestLoadBuildsKustomizeFolders(t *testing.T) {
	// testenv imports this package, so its helpers are out of reach.
	if testing.Short() {
		t.Skip("needs kustomize and kubectl")
	}
	folder := folderOf(t, map[string]string{
		"kustomization.yaml": "namePrefix: slow-\nresources: [stage.yaml]", "stage.yaml": goodStage, "unlisted.yaml": goodStage,
	})
	broken := folderOf(t, map[string]string{"kustomization.yaml": "resources: [missing.yaml]"})
	for _, tool := range []string{"kustomize", "kubectl"} {
		path := t.TempDir()
		t.Setenv("PATH", path)
		_, err := Load(folder)
		assert.ErrorContains(t, err, "needs kustomize or kubectl")

		installed, err := filepath.Abs("../../.tools/bin/" + tool)
		require.NoError(t, err)
		require.FileExists(t, installed, "run make tools")
		require.NoError(t, os.Symlink(installed, filepath.Join(path, tool)))
		set, err := Load(folder)
		require.NoError(t, err)
		require.Len(t, set.stages, 1)
		assert.Equal(t, "slow-mine", set.stages[0].Name)
		_, err = Load(broken)
		assert.ErrorContains(t, err, "missing.yaml")
	}
}
