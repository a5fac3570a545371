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

// pages returns the manual's files, relative to the checkout.
func pages(t *testing.T) (names []string) {
	for _, pattern := range []string{"README.md", "docs/*.md", "extensions/*/README.md"} {
		found, err := fs.Glob(os.DirFS(testenv.Root()), pattern)
		require.NoError(t, err)
		names = append(names, found...)
	}
	return names
}

var tiltfileExample = regexp.MustCompile("(?s)```python\n(.*?)```")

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

func TestEveryTiltfileInTheManualComesUpAndGoesDown(t *testing.T) {
	t.Parallel()
	cluster := testenv.Sandbox(t, sandbox.Options{})
	buildPrograms(t)
	examples := 0
	for _, page := range pages(t) {
		for _, example := range tiltfileExample.FindAllStringSubmatch(checkoutFile(t, page), -1) {
			examples++
			t.Run(page, func(t *testing.T) {
				p := projectIn(t, testenv.NewWorld(t, cluster), "manual")
				p.Apply(p.read("kinds.yaml"))
				p.write("strimzi.yaml", checkoutFile(t, "extensions/kafka/standin/operator.yaml"), checkoutFile(t, "extensions/kafka/standin/stages.yaml"))
				p.write("kafka.yaml", checkoutFile(t, "tilt_modules/kafka/cluster.yaml"))
				p.write("group.yaml", checkoutFile(t, "tilt_modules/rolegroups/group.yaml"))
				p.write("stages.yaml", checkoutFile(t, "tilt_modules/stages/stages.yaml"))
				if strings.Contains(example[1], "k8s_operator(") {
					require.NoError(t, testenv.CopyExample(p.dir))
					p.withGo()
				}
				p.write("Tiltfile", completed(example[1]))
				p.ci().Succeeds()
				p.down().Succeeds()
			})
		}
	}
	assert.Greater(t, examples, 10)
}

var (
	pageLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInID  = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, link := range pageLink.FindAllStringSubmatch(checkoutFile(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(), target)); !assert.NoError(t, err, page) || link[2] == "" {
				continue
			}
			var anchors []string
			for _, title := range heading.FindAllStringSubmatch(checkoutFile(t, target), -1) {
				anchors = append(anchors, strings.ReplaceAll(notInID.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, link[2], "%s links to %s", page, target)
		}
	}
}
