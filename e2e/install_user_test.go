package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

// buildTimeout is longer than testenv.Timeout, since these tests wait for the compiler too.
const buildTimeout = 8 * time.Minute

// micromambaStandIn "installs" the control plane that `make tools` fetched.
const micromambaStandIn = `#!/bin/sh
if [ -e "$HOME/offline" ]; then echo "stand-in: no network"; exit 1; fi
mkdir -p "$4/bin" && ln -s "$CONTROL_PLANE"/kube-* "$4/bin"
`

// newcomer has an empty home folder, and on PATH only ~/bin, with Tilt, kubectl, git and a stand-in for micromamba, and the system's basics.
type newcomer struct {
	t    *testing.T
	home string
	env  []string
}

func newNewcomer(t *testing.T) *newcomer {
	t.Parallel()
	home, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	n := &newcomer{t: t, home: home, env: testenv.TiltEnv(t, home)}
	n.env = append(n.env, "PATH="+n.path("bin")+":/usr/bin:/bin", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_NOSYSTEM=1",
		"CRDLINK_SANDBOX_SOURCE=conda", "CONTROL_PLANE="+filepath.Dir(testenv.Tool(t, "kube-apiserver")))
	n.write("bin/micromamba", micromambaStandIn)
	n.link(testenv.Tool(t, "tilt"), testenv.Tool(t, "kubectl"), "git")
	return n
}

func (n *newcomer) path(names ...string) string {
	return filepath.Join(n.home, filepath.Join(names...))
}

func (n *newcomer) write(name, text string) {
	require.NoError(n.t, os.MkdirAll(filepath.Dir(n.path(name)), 0o755))
	require.NoError(n.t, os.WriteFile(n.path(name), []byte(text), 0o755))
}

// link puts programs of this machine on the newcomer's PATH.
func (n *newcomer) link(programs ...string) {
	for _, program := range programs {
		path, err := exec.LookPath(program)
		require.NoError(n.t, err)
		require.NoError(n.t, os.Symlink(path, n.path("bin", filepath.Base(path))))
	}
}

// installGo shares this machine's caches, so that nothing is downloaded and only our own packages are compiled.
func (n *newcomer) installGo() {
	n.link(filepath.Join(n.goEnv("GOROOT"), "bin", "go"))
	n.env = append(n.env, "GOCACHE="+n.goEnv("GOCACHE"), "GOMODCACHE="+n.goEnv("GOMODCACHE"),
		"GOPROXY=file://"+n.goEnv("GOMODCACHE")+"/cache/download", "GOSUMDB=off", "GOTOOLCHAIN=local", "CGO_ENABLED=0")
	n.run("go", "telemetry", "off") // it would go on writing to the home folder as that is removed
}

func (n *newcomer) goEnv(name string) string { return strings.TrimSpace(goOutput(n.t, "env", name)) }

// try runs a command in the home folder, finding it on the newcomer's PATH.
func (n *newcomer) try(argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), buildTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/usr/bin/env", argv...)
	cmd.Dir = n.home
	cmd.Env = n.env
	cmd.WaitDelay = 5 * time.Second
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (n *newcomer) run(argv ...string) string {
	n.t.Helper()
	output, err := n.try(argv...)
	require.NoError(n.t, err, "%s:\n%s", strings.Join(argv, " "), output)
	return output
}

// publish commits the working tree, as it is now, to a new repository, whose URL it returns.
// The same tree gives the same commit, which lets a second run use the build cache.
func (n *newcomer) publish() string {
	n.run("git", "init", "--bare", "--initial-branch=main", "crdlink.git")
	git := []string{
		"GIT_AUTHOR_DATE=2000-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2000-01-01T00:00:00Z",
		"git", "-C", testenv.Root(), "--work-tree=.", "--git-dir=" + n.path("crdlink.git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid",
	}
	n.run(append(git, "add", "--all")...)
	n.run(append(git, "commit", "--message=Snapshot")...)
	return "file://" + n.path("crdlink.git")
}

// ci runs a new project, whose extensions are in a folder, under `tilt ci` in a sandbox. It returns the output.
func (n *newcomer) ci(sandbox, folder string, more ...string) string {
	n.t.Helper()
	require.NoError(n.t, os.CopyFS(n.path("project"), os.DirFS(filepath.Join(testenv.Root(), "e2e", "scenarios", "installed"))))
	tiltfile, err := os.ReadFile(n.path("project", "Tiltfile"))
	require.NoError(n.t, err)
	n.write("project/Tiltfile", strings.ReplaceAll(string(tiltfile), "INSTALLATION", n.path(folder))+strings.Join(more, "\n"))

	output := n.run(sandbox, "run", "--", "tilt", "ci", "--file=project/Tiltfile", "--port", fmt.Sprint(freePort(n.t)))
	assert.Contains(n.t, output, "the app found ready replicas: 2")
	return output
}
