//go:build long && linux

package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	ggcr "github.com/google/go-containerregistry/pkg/registry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netlink"

	"github.com/crdlink/crdlink/internal/sandbox/registry"
	"github.com/crdlink/crdlink/internal/testenv"
)

// hostState is what a node that had left its namespaces would change.
func hostState(t *testing.T) map[string]string {
	state := map[string]string{}
	for _, pattern := range []string{
		"/proc/self/mountinfo", "/proc/net/route", "/proc/sys/kernel/hostname", "/proc/sys/kernel/panic*", "/proc/sys/kernel/keys/root_max*",
		"/proc/sys/vm/overcommit_memory", "/proc/sys/vm/panic_on_oom", "/proc/sys/net/ipv4/ip_forward", "/proc/sys/net/ipv4/conf/all/*", "/proc/sys/net/netfilter/nf_conntrack_max",
	} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			content, _ := os.ReadFile(path)
			state[path] = string(content)
		}
	}
	for _, pattern := range []string{"/run/*", "/var/lib/*", "/var/log/*", "/opt/*", "/etc/*", "/sys/fs/cgroup/*"} {
		paths, _ := filepath.Glob(pattern)
		state[pattern] = strings.Join(paths, "\n")
	}
	state["cgroups"] = cgroupsBelowOurs(t)
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	rules, err := netlink.RuleList(netlink.FAMILY_ALL)
	require.NoError(t, err)
	state["interfaces"], state["rules"] = fmt.Sprint(interfaces), fmt.Sprint(rules)
	// An ordinary user can neither read nor change the firewall.
	if firewall, err := exec.Command("/usr/sbin/nft", "--stateless", "list", "ruleset").CombinedOutput(); os.Getuid() == 0 && !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err, "%s", firewall)
		state["firewall"] = string(firewall)
	}
	return state
}

func cgroupsBelowOurs(t *testing.T) string {
	own, err := os.ReadFile("/proc/self/cgroup")
	require.NoError(t, err)
	var found []string
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		below, _ := filepath.Glob(filepath.Join("/sys/fs/cgroup", fields[1], fields[2], "*", "cgroup.procs"))
		found = append(found, below...)
	}
	return strings.Join(found, "\n")
}

// killAndAwaitEnd ends a sandbox, and waits for all that it has started to go.
func (p *realProject) killAndAwaitEnd(signal syscall.Signal, programs ...string) {
	processes := descendants(fmt.Sprint(p.sandbox.PID()))
	for _, program := range append(programs, "kubelet", "containerd-shim", "podprogram") {
		require.Contains(p.t, fmt.Sprint(processes), program)
	}
	require.NoError(p.t, syscall.Kill(p.sandbox.PID(), signal))
	for pid, command := range processes {
		testenv.Until(p.t, command+" has ended", func() bool { now, _ := os.ReadFile("/proc/" + pid + "/cmdline"); return len(now) == 0 })
	}
	testenv.Until(p.t, "the folder is gone", func() bool { _, err := os.Stat(p.sandbox.Cluster.Dir); return os.IsNotExist(err) })
	assert.Empty(p.t, testenv.Processes(p.t, p.account.Home))
}

// descendants returns the command lines of a process and of all that it has started, by pid. A node's orphans stay below its first process.
func descendants(pid string) map[string]string {
	command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
	found := map[string]string{pid: string(command)}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			for pid, command := range descendants(child) {
				found[pid] = command
			}
		}
	}
	return found
}

func TestRealPodsLeaveTheHostAsItWas(t *testing.T) {
	asEachUser(t, func(t *testing.T, account *testenv.Account) {
		for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
			before := hostState(t)
			p := realProjectOf(t, account, "one-row", "--offline")
			p.runServer("privileged", p.sandbox.Push("server:one", serverImage(t, "one")),
				"ports: [{containerPort: 8080, hostPort: 18080}], securityContext: {privileged: true, runAsUser: 0}, volumeMounts: [{name: node, mountPath: /node}, {name: usr, mountPath: /host-usr}]",
				"volumes: [{name: node, hostPath: {path: /var/lib/made-by-a-pod, type: DirectoryOrCreate}}, {name: usr, hostPath: {path: /usr}}]")
			assert.Regexp(t, ` /host-usr \S+ ro,`, p.exec("privileged", "cat", "/proc/mounts").Succeeds().Output())
			p.runServer("ordinary", p.sandbox.Registry+"/server:one", "", "")
			p.exec("privileged", "cp", "-R", "/bin", "/node/").Succeeds()
			p.exec("ordinary", "cp", "-R", "/bin", "/tmp/").Succeeds()
			assert.Equal(t, before, hostState(t), "while it runs")

			p.killAndAwaitEnd(signal)
			assert.Equal(t, before, hostState(t), "after %s", signal)
		}
	})
}

func TestRealPodsInTheBackground(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(t *testing.T, account *testenv.Account) {
		up := account.Start("up", "--pods=real", "--offline")
		t.Cleanup(func() { account.Start("down").Wait() })
		if up.Wait() != 0 && strings.Contains(up.Output(), "cannot run real pods") {
			testenv.SkipRealPods(t, up.Output())
		}
		assert.Contains(t, up.Succeeds().Output(), "localhost:")
		account.Start("down").Succeeds()
		require.NoError(t, filepath.WalkDir(account.Home, func(path string, _ fs.DirEntry, err error) error {
			assert.NotContains(t, path, "node")
			return err
		}))
	})
}

const (
	inOwnNetwork = "CRDLINK_TEST_IN_OWN_NETWORK"
	// outside is an address in the test's own network namespace.
	outside = "192.168.77.1"
)

// enterOwnNetwork runs the test again where nothing else can be reached, and reports whether this is that run.
func enterOwnNetwork(t *testing.T) bool {
	if os.Getenv(inOwnNetwork) == "" {
		if os.Getuid() != 0 {
			testenv.SkipRealPods(t, "only root can give the uplink a network of the test's own")
		}
		again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
		again.Env = append(os.Environ(), inOwnNetwork+"=1")
		again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
		output, err := again.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "--- PASS")
		return false
	}
	loopback, err := netlink.LinkByName("lo")
	require.NoError(t, err)
	require.Zero(t, loopback.Attrs().Flags&net.FlagUp, "this network is not new")
	require.NoError(t, netlink.LinkSetUp(loopback))
	require.NoError(t, netlink.AddrAdd(loopback, &netlink.Addr{IPNet: &net.IPNet{IP: net.ParseIP(outside), Mask: net.CIDRMask(32, 32)}}))

	// The host's resolver is on loopback, as systemd's is.
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/Corefile", []byte(". {\nbind 127.0.0.1\nhosts {\n"+outside+" outside.test\n}\n}\n"), 0o644))
	require.NoError(t, os.WriteFile(dir+"/resolv.conf", []byte("nameserver 127.0.0.1\n"), 0o644))
	require.NoError(t, syscall.Mount(dir+"/resolv.conf", "/etc/resolv.conf", "", syscall.MS_BIND, ""))
	testenv.Start(t, exec.Command(testenv.Tool(t, "node/coredns"), "-conf", dir+"/Corefile")).AwaitOutput("CoreDNS")
	return true
}

func TestRealPodsPullThroughTheUplinkAndThenFromTheCache(t *testing.T) {
	t.Parallel()
	if !enterOwnNetwork(t) {
		return
	}
	listener, err := net.Listen("tcp", ":5000")
	require.NoError(t, err)
	var requests atomic.Int32
	images := ggcr.New()
	counted := func(w http.ResponseWriter, r *http.Request) { requests.Add(1); images.ServeHTTP(w, r) }
	upstream := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(counted)}}
	upstream.Start()
	defer upstream.Close()
	const image = outside + ":5000/team/server:one"
	require.NoError(t, registry.Push(t.Context(), image, serverImage(t, "one")))

	account := testenv.NewAccount(t, "")
	before := hostState(t)
	online := realProjectOf(t, account, "one-row")
	online.runServer("server", image, "", "")
	online.awaitInPod("server", "team/server", "podprogram", "get", "http://outside.test:5000/v2/_catalog")
	// slirp4netns has the host's loopback at this address, unless that is turned off.
	online.exec("server", "podprogram", "get", "http://10.0.2.2:5000/v2/_catalog").Fails()
	online.killAndAwaitEnd(syscall.SIGKILL, "slirp4netns")
	assert.Equal(t, before, hostState(t))

	asked := requests.Load()
	offline := realProjectOf(t, account, "one-row", "--offline")
	offline.runServer("server", image, "", "")
	offline.exec("server", "podprogram", "get", "http://"+outside+":5000/v2/_catalog").Fails()
	assert.Equal(t, asked, requests.Load())
}
