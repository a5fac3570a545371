package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

func checkoutFile(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), name))
	require.NoError(t, err)
	return string(text)
}

// pages returns the manual's files, relative to the checkout, with the README first.
func pages(t *testing.T) (names []string) {
	for _, pattern := range []string{"README.md", "CONTRIBUTING.md", "docs/*.md", "docs/*/*.md", "extensions/*/README.md"} {
		found, err := fs.Glob(os.DirFS(testenv.Root()), pattern)
		require.NoError(t, err)
		names = append(names, found...)
	}
	return names
}

var (
	pythonBlock = regexp.MustCompile("(?s)```python\n(.*?)```")
	fileBlock   = regexp.MustCompile("(?s)```\\w+\n# (\\S+)\n(.*?)```")
)

// filesIn returns, by name, the blocks of a page whose first line names a file.
func filesIn(page string) map[string]string {
	files := map[string]string{}
	for _, block := range fileBlock.FindAllStringSubmatch(page, -1) {
		files[block[1]] = block[2]
	}
	return files
}

// tiltfilesIn leaves out the blocks that are files for the others to load.
func tiltfilesIn(page string) (tiltfiles []string) {
	for _, block := range pythonBlock.FindAllStringSubmatch(fileBlock.ReplaceAllString(page, ""), -1) {
		tiltfiles = append(tiltfiles, block[1])
	}
	return tiltfiles
}

const (
	// realPodsPage has its Tiltfile run by a long test.
	realPodsPage = "docs/reference/real-pods.md"
	// plainTilt begins the Tiltfile that is meant to fail.
	plainTilt = "# Plain Tilt"
)

// completed gives a fragment what its page has shown before it.
func completed(example string) string {
	lines := []string{"docker_prune_settings(disable=True)"}
	if !strings.Contains(example, "load(") {
		example = "load('ext://crdlink', 'k8s_link', 'wait_for_crds')\nload('./surroundings.star', 'api', 'docker_build')\napi()\n" + example
	}
	if !strings.Contains(example, "extension_repo(") {
		lines = append(lines, "v1alpha1.extension_repo(name='crdlink', url='file://CHECKOUT')")
		for _, loaded := range regexp.MustCompile(`ext://(\w+)`).FindAllStringSubmatch(example, -1) {
			lines = append(lines, fmt.Sprintf("v1alpha1.extension(name=%[1]q, repo_name='crdlink', repo_path='extensions/%[1]s')", loaded[1]))
		}
	}
	// `tilt ci` refuses a Tiltfile without rows, such as one that only loads.
	lines = append(lines, strings.ReplaceAll(example, "/path/to/crdlink", "CHECKOUT"), "local_resource('end-of-example', 'true', allow_parallel=True)")
	return strings.Join(lines, "\n") + "\n"
}

// manualProject has the files that the manual takes for granted, and those that the page gives.
func manualProject(t *testing.T, cluster *sandbox.Cluster, page, example string) *project {
	p := projectIn(t, testenv.NewWorld(t, cluster), "manual")
	p.Apply(p.read("kinds.yaml"))
	p.write("strimzi.yaml", checkoutFile(t, "extensions/kafka/standin/operator.yaml"), checkoutFile(t, "extensions/kafka/standin/stages.yaml"))
	p.write("kafka.yaml", checkoutFile(t, "tilt_modules/kafka/cluster.yaml"))
	p.write("group.yaml", checkoutFile(t, "tilt_modules/rolegroups/group.yaml"))
	p.write("stages.yaml", checkoutFile(t, "tilt_modules/stages/stages.yaml"))
	for name, text := range filesIn(checkoutFile(t, page)) {
		p.write(name, text)
	}
	if strings.Contains(example, "k8s_operator(") {
		require.NoError(t, testenv.CopyExample(p.dir))
		p.withGo()
	}
	p.write("Tiltfile", completed(strings.ReplaceAll(example, "/path/to/gizmo-operator", p.dir)))
	return p
}

func TestTheREADMEsPlainTiltfileFailsAsItSays(t *testing.T) {
	t.Parallel()
	example := tiltfilesIn(checkoutFile(t, "README.md"))[0]
	require.True(t, strings.HasPrefix(example, plainTilt))
	p := manualProject(t, testenv.Sandbox(t, sandbox.Options{}), "README.md", example)
	p.write("Tiltfile", example)
	assert.Contains(t, p.ci().Fails().Output(), strings.Split(example, "`")[1])
}
