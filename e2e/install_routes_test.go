//go:build long

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/extensions/crdlink"
	"github.com/crdlink/crdlink/internal/testenv"
)

const module = "github.com/crdlink/crdlink"

func TestInstallFromAnArchive(t *testing.T) {
	n := newNewcomer(t)
	n.installGo()
	n.link("make")
	n.run("make", "-C", testenv.Root(), "dist", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, "DIST_FLAGS=-trimpath=false -dir '"+n.home+"'")
	require.NoError(t, os.Remove(n.path("bin", "go")))

	name := strings.Join([]string{"crdlink", crdlink.Version(), runtime.GOOS, runtime.GOARCH}, "-")
	assert.Equal(t, name+".tar.gz: OK\n", n.run("sh", "-c", "$(command -v sha256sum || echo shasum -a 256) -c checksums.txt"))
	n.run("tar", "-xzf", name+".tar.gz")
	const folder = "my tools"
	require.NoError(t, os.Rename(n.path(name), n.path(folder)))

	output := n.ci(n.path(folder, "bin", "crdlink-sandbox"), folder,
		"v1alpha1.extension(name = 'rolegroups', repo_name = 'crdlink', repo_path = 'extensions/rolegroups')",
		"load('ext://rolegroups', 'rolegroup_controller')",
		"rolegroup_controller()")
	assert.Contains(t, output, n.path(folder, "bin", "crdlink-controllers"))

	find := []string{"sh", n.path(folder, "extensions", "crdlink", "program.sh"), "find"}
	programs := regexp.MustCompile(`program\("(.*?)"\)`).FindAllStringSubmatch(n.run("grep", "-r", "program(", n.path(folder, "extensions")), -1)
	require.NotEmpty(t, programs)
	for _, match := range programs {
		assert.Equal(t, n.path(folder, "bin", match[1])+"\n", n.run(append(find, match[1])...))
	}
	for base := range strings.Lines(n.run("find", n.path(folder, "config"), "-name", "kustomization.yaml")) {
		n.run(testenv.Tool(t, "kustomize"), "build", filepath.Dir(base))
	}
}

func TestInstallWithGo(t *testing.T) {
	n := newNewcomer(t)
	n.installGo()
	url := n.publish()
	n.borrowModuleCache(n.run("git", "--git-dir=crdlink.git", "rev-parse", "main")[:12])
	n.run("git", "config", "--global", "url."+url+".insteadOf", "https://"+module)
	n.run("GOPRIVATE="+module, "GOBIN="+n.path("bin"), "go", "install", "-modcacherw", "-ldflags=-s -w", module+"/cmd/crdlink@main", module+"/cmd/crdlink-sandbox@main")

	n.run("git", "clone", url, "clone")
	assert.Contains(t, n.ci("crdlink-sandbox", "clone"), "Running cmd: "+n.path("bin", "crdlink"))
}

// borrowModuleCache removes a commit of ours from the machine's module cache when the test ends.
// A cache of the test's own would have other paths, so every dependency would be compiled again.
func (n *newcomer) borrowModuleCache(commit string) {
	cache := n.goEnv("GOMODCACHE")
	lock := flock.New(filepath.Join(n.goEnv("GOCACHE"), "crdlink-install-test.lock"))
	require.NoError(n.t, lock.Lock())
	n.t.Cleanup(func() {
		sources, _ := filepath.Glob(filepath.Join(cache, module+"@*-"+commit))
		downloads, _ := filepath.Glob(filepath.Join(cache, "cache", "download", module, "@v", "*-"+commit+".*"))
		leftovers := append(append(sources, downloads...), filepath.Join(cache, "cache", "download", module, "@v", "list"))
		repositories, _ := filepath.Glob(filepath.Join(cache, "cache", "vcs", "*.info"))
		for _, info := range repositories {
			if origin, _ := os.ReadFile(info); strings.HasSuffix(string(origin), "https://"+module) {
				repository := strings.TrimSuffix(info, ".info")
				leftovers = append(leftovers, repository, repository+".lock", info)
			}
		}
		for _, path := range leftovers {
			assert.NoError(n.t, os.RemoveAll(path))
		}
		assert.NoError(n.t, lock.Unlock())
	})
}

func TestInstallFromACloneAlone(t *testing.T) {
	n := newNewcomer(t)
	n.installGo()
	n.run("git", "clone", n.publish(), "clone")
	output := n.ci(testenv.Binary(t, "crdlink-sandbox"), "clone")
	assert.Contains(t, output, "Building crdlink, once")
	assert.Contains(t, output, "Running cmd: "+n.path(".cache", "crdlink"))
}
