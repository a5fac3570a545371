package testenv

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/internal/sandbox"
)

const (
	// OrdinaryUserEnv names a user as whom tests that run as root start sandboxes with real pods.
	OrdinaryUserEnv = "CRDLINK_TEST_USER"
	// requireRealPodsEnv turns a skip for want of them into a failure.
	requireRealPodsEnv = "CRDLINK_TEST_REAL_PODS"
)

// SkipRealPods skips a test that this machine cannot run, unless such tests are required.
func SkipRealPods(t testing.TB, why string) {
	t.Helper()
	if os.Getenv(requireRealPodsEnv) == "required" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Account is a user with an empty home folder, which holds all that their sandboxes write.
type Account struct {
	Home string

	t          testing.TB
	credential *syscall.Credential
}

// NewAccount takes a user's name, or none for the current one.
func NewAccount(t testing.TB, name string) *Account {
	home, err := os.MkdirTemp("", "crdlink-home-")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(home)) })
	a := &Account{Home: home, t: t}
	if name == "" {
		return a
	}
	found, err := user.Lookup(name)
	require.NoError(t, err)
	uid, _ := strconv.Atoi(found.Uid)
	gid, _ := strconv.Atoi(found.Gid)
	a.credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	require.NoError(t, os.Chown(home, uid, gid))
	return a
}

// Start runs crdlink-sandbox.
func (a *Account) Start(args ...string) *Process {
	cmd := exec.Command(Binary(a.t, "crdlink-sandbox"), args...)
	cmd.Dir = a.Home
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + a.Home, "TMPDIR=" + a.Home, sandbox.BinDirEnv + "=" + toolsDir()}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
	return Start(a.t, cmd)
}

// RealSandbox is `crdlink-sandbox run --pods=real`. Of its Cluster, only the fields are set.
type RealSandbox struct {
	*Process
	Cluster  *sandbox.Cluster
	Registry string
}

var realSandboxReady = regexp.MustCompile(`(?s)(localhost:\d+).*\nkubeconfig: (.*)\n`)

// RealSandbox starts one that lasts as long as the test. Without --offline it belongs in a network namespace of the test's.
func (a *Account) RealSandbox(flags ...string) *RealSandbox {
	t := a.t
	t.Helper()
	process := a.Start(slices.Concat([]string{"run", "--pods=real"}, flags, []string{"--", "sh", "-c", `echo "kubeconfig: $KUBECONFIG"; exec sleep 1800`})...)
	Until(t, "the sandbox is ready", func() bool { return process.Exited() || realSandboxReady.MatchString(process.Output()) })
	if output := process.Output(); strings.Contains(output, "cannot run real pods") || strings.Contains(output, "real pods need") {
		SkipRealPods(t, output)
	}
	ready := realSandboxReady.FindStringSubmatch(process.Output())
	require.NotNil(t, ready)
	config, err := clientcmd.BuildConfigFromFlags("", ready[2])
	require.NoError(t, err)
	config.QPS = -1
	s := &RealSandbox{Process: process, Registry: ready[1], Cluster: &sandbox.Cluster{Kubeconfig: ready[2], Config: config, Dir: filepath.Dir(ready[2])}}
	t.Cleanup(s.describeIfFailed)
	return s
}

func (s *RealSandbox) describeIfFailed() {
	if !s.t.Failed() || s.Exited() {
		return
	}
	state, _ := exec.Command(Tool(s.t, "kubectl"), "--kubeconfig", s.Cluster.Kubeconfig, "--cache-dir", s.t.TempDir(), "get", "pods,events", "-A").CombinedOutput()
	s.t.Logf("the cluster:\n%s", state)
}
