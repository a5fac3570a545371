package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/internal/testenv"
)

func (u user) startUp(name string, flags ...string) (wait func() result) {
	u.t.Cleanup(func() { u.run("down", "--name", name) })
	return u.start(u.command(append([]string{"up", "--name", name}, flags...)...))
}

func (u user) countNodes(name string) int {
	u.t.Helper()
	got := u.run("kubeconfig", "--name", name)
	require.Zero(u.t, got.status, got.stderr)
	config, err := clientcmd.BuildConfigFromFlags("", strings.TrimSpace(got.stdout))
	require.NoError(u.t, err)
	nodes, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().List(u.t.Context(), metav1.ListOptions{})
	require.NoError(u.t, err)
	return len(nodes.Items)
}

func TestNamedSandboxesRunSideBySide(t *testing.T) {
	u := newUser(t)
	for _, wait := range []func() result{u.startUp("two", "--nodes=2"), u.startUp("none", "--nodes=0")} {
		got := wait()
		require.Zero(t, got.status, got.stderr)
		assert.Contains(t, got.stderr, "it runs no containers")
	}
	assert.Equal(t, 2, u.countNodes("two"))
	assert.Equal(t, 0, u.countNodes("none"))

	again := u.run("up", "--name=two")
	assert.Zero(t, again.status)
	assert.Contains(t, again.stderr, "already running")
	changed := u.run("up", "--name=two", "--nodes=3")
	assert.Equal(t, 1, changed.status)
	assert.Contains(t, changed.stderr, "run `crdlink-sandbox down --name two` first")

	assert.Equal(t, result{stderr: "crdlink-sandbox: sandbox \"none\" is stopped and removed\n"}, u.run("down", "--name=none"))
	assert.Equal(t, result{stderr: "crdlink-sandbox: sandbox \"none\" was not running\n"}, u.run("down", "--name=none"))
	assert.NoDirExists(t, u.path("home/none"))
	assert.Empty(t, testenv.Processes(t, u.path("home/none")))
	assert.Equal(t, 2, u.countNodes("two"))

	// A death in the background is told to whoever asks next.
	u.killProcess("/kube-controller-manager ")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		got := u.run("kubeconfig", "--name=two")
		assert.Equal(t, 1, got.status)
		assert.Contains(t, got.stderr, "It ended with: kube-controller-manager stopped unexpectedly")
	}, waitLimit, pollInterval)
	u.assertNothingLeft(t)
}

func TestAKilledSandboxOrUpLeavesNothing(t *testing.T) {
	u := newUser(t)
	require.Zero(t, u.startUp("victim")().status)
	clusters, err := filepath.Glob(u.path("home/victim/cluster-*"))
	require.NoError(t, err)
	require.Len(t, clusters, 1)
	pid, err := strconv.Atoi(strings.TrimPrefix(filepath.Base(clusters[0]), "cluster-"))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	u.awaitNothingLeft()
	assert.NoDirExists(t, clusters[0])
	assert.Contains(t, u.run("kubeconfig", "--name=victim").stderr, "is not running")

	// The next start clears the remains. Killing it half-way must not leave a sandbox that nobody was told of.
	up := u.command("up", "--name=victim")
	wait := u.start(up)
	require.NoError(t, syscall.Kill(u.awaitProcess("--etcd-servers"), syscall.SIGSTOP))
	require.NoError(t, up.Process.Kill())
	wait()
	u.awaitNothingLeft()
	assert.Zero(t, u.run("down", "--name=victim").status)
	assert.NoDirExists(t, u.path("home/victim"))
}

func TestFoldersThatAreNotOursAreLeftAlone(t *testing.T) {
	u := newUser(t)
	for name, test := range map[string]struct{ file, want string }{
		"photos": {file: "cat.jpg", want: "is not a sandbox's folder"},
		"newer":  {file: "format", want: `has format "crdlink-sandbox 2"`},
	} {
		path := filepath.Join(u.path("home"), name, test.file)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte("crdlink-sandbox 2\n"), 0o600))
		for _, verb := range []string{"up", "down", "kubeconfig"} {
			got := u.run(verb, "--name", name)
			assert.Equal(t, 1, got.status, verb)
			assert.Contains(t, got.stderr, test.want, verb)
			assert.FileExists(t, path, verb)
		}
	}
}

func TestASandboxIsStoppedWhateverBecameOfItsFolder(t *testing.T) {
	remove := func(name string) func(user) error {
		return func(u user) error { return os.RemoveAll(u.path(name)) }
	}
	for name, test := range map[string]struct {
		damage func(user) error
		status int
		says   string
	}{
		"all sandboxes' folders are removed": {remove("home"), 0, "is stopped and removed"},
		"its lock is removed":                {remove("home/lost/owner.lock"), 0, "is stopped and removed"},
		"its format is removed":              {remove("home/lost/format"), 1, "is stopped, but"},
		"it is moved":                        {func(u user) error { return os.Rename(u.path("home/lost"), u.path("moved")) }, 0, "is stopped and removed"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			require.Zero(t, u.startUp("lost", "--nodes=0")().status)
			require.NoError(t, test.damage(u))
			got := u.run("down", "--name=lost")
			assert.Equal(t, test.status, got.status)
			assert.Contains(t, got.stderr, test.says)
			u.assertNothingLeft(t)
		})
	}
}

func TestUpReplacesASandboxWhoseFolderWasRemoved(t *testing.T) {
	u := newUser(t)
	for _, wait := range []func() result{u.startUp("lost", "--nodes=0"), u.startUp("lost-not", "--nodes=0")} {
		require.Zero(t, wait().status)
	}
	require.NoError(t, os.RemoveAll(u.path("home/lost")))
	require.Zero(t, u.startUp("lost")().status)
	assert.Len(t, testenv.Processes(t, u.path("home/lost")+"/", "--etcd-servers"), 1)
	assert.Equal(t, 1, u.countNodes("lost"))
	assert.Equal(t, 0, u.countNodes("lost-not"), "a neighbour is not touched")
}
