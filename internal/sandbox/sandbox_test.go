package sandbox_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

const waitLimit, pollInterval = time.Minute, 20 * time.Millisecond

var common testenv.PackageSandbox

func TestMain(m *testing.M) { os.Exit(common.Run(m)) }

func barePod(name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
}

func requireScheduled(t *testing.T, client kubernetes.Interface, name string) {
	t.Helper()
	pods := client.CoreV1().Pods("default")
	_, err := pods.Create(t.Context(), barePod(name), metav1.CreateOptions{})
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		pod, err := pods.Get(t.Context(), name, metav1.GetOptions{})
		return err == nil && pod.Spec.NodeName != ""
	}, waitLimit, pollInterval)
}

func TestLifeOfACluster(t *testing.T) {
	t.Parallel()
	cluster := testenv.Sandbox(t, sandbox.Options{Nodes: 2, APIServerFlags: []string{"--enable-admission-plugins=AlwaysPullImages"}})
	client := kubernetes.NewForConfigOrDie(cluster.Config)
	ctx := t.Context()

	t.Run("it can schedule as soon as it has started", func(t *testing.T) {
		nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		require.NoError(t, err)
		require.Len(t, nodes.Items, 2)
		for _, node := range nodes.Items {
			assert.Empty(t, node.Spec.Taints)
		}
		pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
		require.NoError(t, err)
		assert.Empty(t, pods.Items, "the scheduler's probe is gone")
		requireScheduled(t, client, "first")
	})

	t.Run("extra flags reach the API server", func(t *testing.T) {
		pod := barePod("pulled")
		pod.Spec.Containers[0].ImagePullPolicy = corev1.PullNever
		pod, err := client.CoreV1().Pods("default").Create(ctx, pod, metav1.CreateOptions{})
		require.NoError(t, err)
		assert.Equal(t, corev1.PullAlways, pod.Spec.Containers[0].ImagePullPolicy)
	})

	t.Run("it shares nothing with its neighbour", func(t *testing.T) {
		borrowed := rest.CopyConfig(common.Cluster(t).Config)
		require.NotEqual(t, borrowed.Host, cluster.Config.Host)
		borrowed.Host, borrowed.CAData = cluster.Config.Host, cluster.Config.CAData
		_, err := kubernetes.NewForConfigOrDie(borrowed).CoreV1().Pods("default").List(ctx, metav1.ListOptions{})
		assert.True(t, apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err), "got %v", err)
	})

	t.Run("a restart breaks watches and keeps the address and the data", func(t *testing.T) {
		watch, err := client.CoreV1().Secrets("default").Watch(ctx, metav1.ListOptions{})
		require.NoError(t, err)
		defer watch.Stop()
		require.NoError(t, cluster.RestartAPIServer(ctx))
		select {
		case <-watch.ResultChan():
		case <-time.After(waitLimit):
			t.Fatal("the watch outlived its server")
		}
		_, err = client.CoreV1().Pods("default").Get(ctx, "pulled", metav1.GetOptions{})
		require.NoError(t, err)
		requireScheduled(t, client, "after-restart")
		require.NoError(t, cluster.Err())
	})

	t.Run("stopping leaves nothing", func(t *testing.T) {
		require.Len(t, testenv.Processes(t, cluster.Dir), 4, "three components and their guard")
		require.NoError(t, cluster.Stop())
		<-cluster.Done()
		assert.NoError(t, cluster.Err())
		assert.Empty(t, testenv.Processes(t, cluster.Dir))
		assert.NoDirExists(t, cluster.Dir)
		assert.ErrorContains(t, cluster.RestartAPIServer(ctx), "stopped")
	})
}

func TestServiceAccountTokensAreSubjectToRBAC(t *testing.T) {
	t.Parallel()
	cluster := common.Cluster(t)
	ctx := t.Context()
	admin := kubernetes.NewForConfigOrDie(cluster.Config)
	account, err := admin.CoreV1().ServiceAccounts("default").Create(ctx,
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{GenerateName: "reader-"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	token, err := admin.CoreV1().ServiceAccounts("default").CreateToken(ctx, account.Name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)
	config := rest.AnonymousClientConfig(cluster.Config)
	config.BearerToken = token.Status.Token
	list := func() error {
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Pods("default").List(ctx, metav1.ListOptions{})
		return err
	}
	require.ErrorContains(t, list(), `User "system:serviceaccount:default:`+account.Name+`" cannot list`)

	_, err = admin.RbacV1().RoleBindings("default").Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: account.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "default", Name: account.Name}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	require.Eventually(t, func() bool { return list() == nil }, waitLimit, pollInterval)
}

func TestFilesAreForTheOwnerAlone(t *testing.T) {
	t.Parallel()
	cluster := common.Cluster(t)
	require.FileExists(t, cluster.Kubeconfig)
	require.NoError(t, filepath.WalkDir(cluster.Dir, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, "%s has mode %s", path, info.Mode())
		if entry.IsDir() && path != cluster.Dir {
			return fs.SkipDir
		}
		return nil
	}))
}

func TestComponentsListenOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("reads the sockets from /proc")
	}
	ours := testenv.Processes(t, common.Cluster(t).Dir)
	ours[os.Getpid()] = "etcd and the kubelet endpoint"
	addresses := listeningAddresses(t, ours)
	require.GreaterOrEqual(t, len(addresses), 2)
	for _, address := range addresses {
		assert.Regexp(t, "^0100007F:", address)
	}
}

// listeningAddresses returns the processes' listening TCP addresses, in the kernel's hexadecimal.
func listeningAddresses(t *testing.T, processes map[int]string) (addresses []string) {
	sockets := map[string]bool{}
	for pid := range processes {
		fds, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		require.NoError(t, err)
		for _, fd := range fds {
			target, _ := os.Readlink(fd)
			sockets[target] = true
		}
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		data, _ := os.ReadFile(table) // there may be no IPv6
		for line := range strings.Lines(string(data)) {
			const local, state, inode, listening = 1, 3, 9, "0A"
			if f := strings.Fields(line); f[state] == listening && sockets["socket:["+f[inode]+"]"] {
				addresses = append(addresses, f[local])
			}
		}
	}
	return addresses
}

func TestEtcdAdmitsOnlyTheAPIServer(t *testing.T) {
	t.Parallel()
	cluster := common.Cluster(t)
	var address string
	for _, args := range testenv.Processes(t, cluster.Dir, "--etcd-servers=") {
		address = regexp.MustCompile(`--etcd-servers=https://(\S+)`).FindStringSubmatch(args)[1]
	}
	ca, err := os.ReadFile(filepath.Join(cluster.Dir, "backend-ca.crt"))
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(ca))

	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: waitLimit}, "tcp", address, &tls.Config{RootCAs: roots, NextProtos: []string{"h2"}})
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(waitLimit)))
	_, err = conn.Read(make([]byte, 1))
	require.ErrorContains(t, err, "certificate required")
}

func TestTiltTakesItForADevelopmentCluster(t *testing.T) {
	t.Parallel()
	cluster := common.Cluster(t)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Tiltfile"), []byte(`
local(['echo', 'context=' + k8s_context()])
custom_build('example.test/app', 'true', [], disable_push=True, skips_local_docker=True)
k8s_yaml(encode_yaml({
    'apiVersion': 'v1', 'kind': 'Pod', 'metadata': {'name': 'from-tilt'},
    'spec': {'containers': [{'name': 'app', 'image': 'example.test/app'}]},
}))
`), 0o600))

	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	tilt := exec.CommandContext(ctx, testenv.Tool(t, "tilt"), "ci", "--port=0")
	tilt.Dir = dir
	tilt.Env = append(testenv.TiltEnv(t, dir), "PATH=/usr/bin:/bin", "KUBECONFIG="+cluster.Kubeconfig)
	out, err := tilt.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "context="+sandbox.ContextName+"\n")

	pod, err := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1().Pods("default").Get(ctx, "from-tilt", metav1.GetOptions{})
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(pod.Spec.Containers[0].Image, "example.test/app:tilt-build-"), pod.Spec.Containers[0].Image)
}
