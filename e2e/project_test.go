// Package e2e runs the real Tilt against the sandbox, with the tests playing the operators.
// Each folder under scenarios/ is a project; scenarios/common is laid beneath every one.
package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

var shared testenv.PackageSandbox

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

// project is a copy of a scenario, with a share of a cluster and a home folder of its own.
type project struct {
	*testenv.World
	t   *testing.T
	dir string
	env []string
}

// newProject runs the test in parallel, on the shared cluster.
func newProject(t *testing.T, scenario string) *project {
	t.Parallel()
	return projectIn(t, testenv.NewWorld(t, shared.Cluster(t)), scenario)
}

// newProjectAlone is newProject with a cluster of its own, for a test whose names are fixed or that disturbs the cluster.
func newProjectAlone(t *testing.T, scenario string) *project {
	t.Parallel()
	return projectIn(t, testenv.NewWorld(t, testenv.Sandbox(t, sandbox.Options{APIServerFlags: []string{testenv.EnforceOwnerPermissions}})), scenario)
}

func projectIn(t *testing.T, world *testenv.World, scenario string) *project {
	home := t.TempDir()
	p := &project{World: world, t: t, dir: filepath.Join(home, "my project"), env: []string{
		"PATH=" + filepath.Dir(testenv.Tool(t, "tilt")) + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"KUBECONFIG=" + world.Kubeconfig,
		"CRDLINK_BIN=" + testenv.Binary(t, "crdlink"),
		// A port inherited from an outer Tilt must not mislead the helper.
		"TILT_PORT=1",
	}}
	p.env = append(p.env, testenv.TiltEnv(t, home)...)
	p.write("crd.yaml", testenv.WidgetCRD)
	p.write("widget.yaml", testenv.Widget("w", 1))
	for _, folder := range []string{"common", scenario} {
		source := os.DirFS(filepath.Join(testenv.Root(), "e2e", "scenarios", folder))
		require.NoError(t, fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := fs.ReadFile(source, path)
			p.write(path, string(text))
			return err
		}))
	}
	return p
}

// write saves documents to a file in one step, with the world's names and CHECKOUT filled in.
func (p *project) write(name string, documents ...string) {
	p.t.Helper()
	text := strings.ReplaceAll(p.Expand(strings.Join(documents, "\n---\n")), "CHECKOUT", testenv.Root())
	path, draft := filepath.Join(p.dir, name), filepath.Join(filepath.Dir(p.dir), "draft")
	require.NoError(p.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(p.t, os.WriteFile(draft, []byte(text), 0o644))
	require.NoError(p.t, os.Rename(draft, path))
}

// read returns a file's text, which is empty if it does not exist.
func (p *project) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(p.dir, name))
	return string(text)
}

func (p *project) edit(name, old, replacement string) {
	p.t.Helper()
	text := p.read(name)
	require.Contains(p.t, text, p.Expand(old))
	p.write(name, strings.Replace(text, p.Expand(old), replacement, 1))
}

// disguiseSandbox renames the context, so that the extensions act as they would on any other cluster.
func (p *project) disguiseSandbox() {
	config, err := clientcmd.LoadFromFile(p.Kubeconfig)
	require.NoError(p.t, err)
	config.Contexts["other"], config.CurrentContext = config.Contexts[config.CurrentContext], "other"
	require.NoError(p.t, clientcmd.WriteToFile(*config, p.Kubeconfig))
}

// withGo lets the Tiltfile build Go programs.
func (p *project) withGo() {
	env, err := testenv.GoEnv()
	require.NoError(p.t, err)
	p.env = append(p.env, env...)
}

// asDeployed has the Tiltfile's controller, which runs on the host, use the ServiceAccount of its kustomize base.
func (p *project) asDeployed(controller string) {
	testenv.Binary(p.t, "crdlink-controllers")
	p.edit("Tiltfile", "args = []", fmt.Sprintf("args = [%q]", "--kubeconfig="+p.Deploy(controller)))
}

// tiltfile replaces the Tiltfile with one that loads the extension and then has lines.
func (p *project) tiltfile(lines ...string) {
	p.write("Tiltfile", "load('./common.star', 'app', 'k8s_link', 'link_kind', 'wait_for_crds', 'watch_crds')\n"+strings.Join(lines, "\n")+"\n")
}

func (p *project) start(program string, args ...string) *testenv.Process {
	p.t.Helper()
	cmd := exec.Command(testenv.Tool(p.t, program), args...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return testenv.Start(p.t, cmd)
}

func (p *project) ci(args ...string) *tilt { return p.serve("ci", args) }

func (p *project) up(args ...string) *tilt {
	return p.serve("up", append([]string{"--stream"}, args...))
}

func (p *project) down(args ...string) *testenv.Process {
	return p.start("tilt", append([]string{"down"}, args...)...)
}

func (p *project) serve(subcommand string, args []string) *tilt {
	p.t.Helper()
	port := fmt.Sprint(freePort(p.t))
	return &tilt{Process: p.start("tilt", append([]string{subcommand, "--port", port}, args...)...), project: p, port: port}
}

// appSaw is what the dependent app found when it started, or nothing if it has not.
func (p *project) appSaw() string { return p.read("app-saw") }

var lastPort atomic.Int32

// freePort counts up below the range from which the kernel gives ports to outgoing connections.
func freePort(t *testing.T) int {
	for range 1000 {
		port := 20000 + os.Getpid()%10*1000 + int(lastPort.Add(1))
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			require.NoError(t, listener.Close())
			return port
		}
	}
	t.Fatal("no free port")
	return 0
}
