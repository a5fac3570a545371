package staticpods

import (
	"debug/elf"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

// command is the real binary with no environment, so no PATH and no cluster, and with time enough for a busy machine.
func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(t, "static-pod-check"), append([]string{"--timeout=1m"}, args...)...)
	cmd.Env = []string{"NODE_NAME=node"}
	return cmd
}

// outcome returns the exit code and the line, once it has held the line to the detector's protocol.
func outcome(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stdout strings.Builder
	cmd.Stdout = &stdout
	code := testenv.Start(t, cmd).Wait()
	assert.Regexp(t, `^[ -~]{1,80}\n$`, stdout.String())
	return fmt.Sprintf("%d | %s", code, strings.TrimSpace(stdout.String()))
}

func TestOutcomesWithoutACluster(t *testing.T) {
	dir := folder(t, map[string]string{"pods/a": podYAML, "junk/a": "not a pod"})
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for args, want := range map[string]string{
		"--manifest-dir=junk":                         "0 | 0 missing of 0",
		"--manifest-dir=absent --allow-missing-dir":   "0 | 0 missing of 0",
		"--manifest-dir=absent":                       "2 | cannot tell: no folder absent",
		"--manifest-dir=é":                            "2 | cannot tell: no folder ?",
		"--manifest-dir=pods/a/b --allow-missing-dir": "2 | cannot tell: not a directory: pods/a/b",
		"--manifest-dir=pipe":                         "2 | cannot tell: neither a folder nor a file: pipe",
		"--manifest-dir=pods":                         "2 | cannot tell: listing the node's pods: no usable answer",
		"--manifest-dir=pods --kubeconfig=absent":     "2 | cannot tell: listing the node's pods: no usable answer",
		"--manifest-dir= --allow-missing-dir":         "2 | cannot tell: --manifest-dir is empty",
		"--manifest-dir=junk --node-name=":            "2 | cannot tell: set --node-name or NODE_NAME",
		"--manifest-dir=junk --timeout=0":             "2 | cannot tell: --timeout must be above zero",
		"--manifest-dir=junk --nonesuch":              "2 | cannot tell: unknown flag: --nonesuch",
		"--manifest-dir=junk stray":                   `2 | cannot tell: unknown command "stray" for "static-pod-check"`,
	} {
		t.Run(args, func(t *testing.T) {
			cmd := command(t, strings.Fields(args)...)
			cmd.Dir = dir
			assert.Equal(t, want, outcome(t, cmd))
		})
	}
}

func TestOnlyAPlainRequestForHelpExitsWithZeroUnchecked(t *testing.T) {
	for args, want := range map[string]int{"--help": 0, "--version": 0, "-v": 2, "--timeout=1s --help": 2, "--timeout=1s --version": 2, "completion bash": 2} {
		cmd := exec.Command(testenv.Binary(t, "static-pod-check"), strings.Fields(args)...)
		cmd.Env = []string{}
		assert.Equal(t, want, testenv.Start(t, cmd).Wait(), args)
	}
}

func TestAFailingAPIServerKeepsTheGateShut(t *testing.T) {
	for name, c := range map[string]struct {
		serve         http.HandlerFunc
		timeout, want string
	}{
		"an error":   {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }, "1m", "listing the node's pods: InternalError"},
		"a web page": {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }, "1m", "listing the node's pods: no usable answer"},
		"a hang-up":  {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "300ms", "timed out"}, // the client keeps trying
		"silence":    {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "300ms", "timed out"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(c.serve)
			defer server.Close()
			kubeconfig := "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: '" + server.URL + "'}}]"
			cmd := command(t, "--manifest-dir=a", "--kubeconfig=kubeconfig", "--timeout="+c.timeout)
			cmd.Dir = folder(t, map[string]string{"a": podYAML, "kubeconfig": kubeconfig})
			assert.Equal(t, "2 | cannot tell: "+c.want, outcome(t, cmd))
		})
	}
}

func TestWhatMayNotBeReadKeepsTheGateShut(t *testing.T) {
	// Root reads everything, so the check runs as another user, who could not enter t.TempDir.
	dir, err := os.MkdirTemp("", "unreadable")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	binary, err := os.ReadFile(testenv.Binary(t, "static-pod-check"))
	require.NoError(t, err)
	t.Chdir(dir)
	require.NoError(t, os.WriteFile("check", binary, 0o700))
	require.NoError(t, os.MkdirAll("parent/pods", 0o700))
	require.NoError(t, os.WriteFile("parent/pods/a", []byte("not a pod"), 0o600))
	open := func() {
		for _, path := range []string{".", "check", "parent", "parent/pods", "parent/pods/a"} {
			require.NoError(t, os.Chmod(path, 0o755))
		}
	}
	defer open()
	for _, c := range []struct {
		path string
		mode os.FileMode
		want string
	}{
		{"parent/pods/a", 0o444, "0 | 0 missing of 0"},
		{"parent/pods/a", 0, "2 | cannot tell: permission denied: parent/pods/a"},
		{"parent/pods", 0o444, "2 | cannot tell: permission denied: parent/pods/a"},
		{"parent/pods", 0o111, "2 | cannot tell: permission denied: parent/pods"},
		{"parent", 0, "2 | cannot tell: permission denied: parent/pods"},
	} {
		open()
		require.NoError(t, os.Chmod(c.path, c.mode))
		cmd := command(t, "--manifest-dir=parent/pods", "--allow-missing-dir")
		cmd.Path = "./check"
		if os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		assert.Equal(t, c.want, outcome(t, cmd), "%s with mode %v", c.path, c.mode)
	}
}

func TestTheBinaryIsStatic(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only a Linux binary can be static")
	}
	binary, err := elf.Open(testenv.Binary(t, "static-pod-check"))
	require.NoError(t, err)
	defer binary.Close()
	for _, segment := range binary.Progs {
		assert.NotContains(t, []elf.ProgType{elf.PT_INTERP, elf.PT_DYNAMIC}, segment.Type)
	}
}
