//go:build long && linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/sandbox/registry"
	"github.com/crdlink/crdlink/internal/testenv"
)

// realProject is a project on an offline sandbox of its own, with real pods.
type realProject struct {
	*project
	account *testenv.Account
	sandbox *testenv.RealSandbox
}

func newRealProject(t *testing.T, scenario string) *realProject {
	t.Parallel()
	return realProjectOf(t, testenv.NewAccount(t, os.Getenv(testenv.OrdinaryUserEnv)), scenario, "--offline")
}

func realProjectOf(t *testing.T, account *testenv.Account, scenario string, flags ...string) *realProject {
	sandbox := account.RealSandbox(flags...)
	return &realProject{projectIn(t, testenv.NewWorld(t, sandbox.Cluster), scenario), account, sandbox}
}

// asEachUser runs a test as the current user, and as the ordinary one if that is named.
func asEachUser(t *testing.T, test func(*testing.T, *testenv.Account)) {
	t.Run("current user", func(t *testing.T) { test(t, testenv.NewAccount(t, "")) })
	if ordinary := os.Getenv(testenv.OrdinaryUserEnv); ordinary != "" {
		t.Run("ordinary user", func(t *testing.T) { test(t, testenv.NewAccount(t, ordinary)) })
	}
}

func podProgram(t *testing.T) registry.File {
	path := filepath.Join(t.TempDir(), "podprogram")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./podprogram")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	testenv.Start(t, build).Succeeds()
	return testenv.Program(t, path, "/bin/podprogram")
}

// serverImage serves its files, among them /version.
func serverImage(t *testing.T, version string) v1.Image {
	return testenv.Image(t, []string{"podprogram", "serve"}, podProgram(t), registry.File{Name: "version", Mode: 0o644, Data: []byte(version)})
}

func (p *realProject) kubectl(args ...string) string {
	p.t.Helper()
	return p.start("kubectl", args...).Succeeds().Output()
}

func (p *realProject) exec(pod string, command ...string) *testenv.Process {
	return p.start("kubectl", append([]string{"exec", pod, "--"}, command...)...)
}

// awaitInPod repeats a command until it prints something, since kube-proxy and CoreDNS follow the API at their own pace.
func (p *realProject) awaitInPod(pod, want string, command ...string) {
	p.t.Helper()
	testenv.Until(p.t, fmt.Sprint(command, " prints ", want), func() bool {
		process := p.exec(pod, command...)
		return process.Wait() == 0 && strings.Contains(process.Output(), want)
	})
}

func (p *realProject) awaitReady(pod string) *unstructured.Unstructured {
	p.t.Helper()
	return p.Await("Pod", pod, testenv.HasCondition("Ready", "True"))
}

// runServer starts a pod of serverImage, with more fields of its container and of its spec.
func (p *realProject) runServer(name, image, container, spec string) *unstructured.Unstructured {
	p.t.Helper()
	p.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: %[1]s}}, spec: {containers: [
		{name: main, image: %q, readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}, %s}], %s}}`, name, image, container, spec))
	return p.awaitReady(name)
}

func awaitPage(t *testing.T, url, want string) {
	t.Helper()
	testenv.Until(t, url+" has "+want, func() bool {
		answer, err := http.Get(url)
		if err != nil {
			return false
		}
		defer answer.Body.Close()
		page, _ := io.ReadAll(answer.Body)
		return strings.Contains(string(page), want)
	})
}

func TestRealPodsHaveWhatANodeGives(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(t *testing.T, account *testenv.Account) {
		p := realProjectOf(t, account, "one-row", "--offline", "--nodes=1")
		assert.Equal(t, "crdlink-sandbox-real\n", p.kubectl("config", "current-context"))
		assert.Contains(t, p.kubectl("get", "-n", "kube-public", "configmap/local-registry-hosting", "-o", "yaml"), p.sandbox.Registry)
		image := p.sandbox.Push("server:one", serverImage(t, "one"))
		p.Apply("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: server}, ports: [{port: 80, targetPort: 8080}]}}")
		server := p.runServer("server", image, "", "")
		p.runServer("client", image, "", "")

		assert.Equal(t, "serving version one\n", p.kubectl("logs", "server"))
		p.awaitInPod("client", "one", "podprogram", "get", "http://"+text(server.Object, "status", "podIP")+":8080/version")
		for _, from := range []string{"client", "server"} {
			p.awaitInPod(from, "one", "podprogram", "get", "http://web/version")
		}
		p.awaitInPod("client", "system:serviceaccount:"+p.Namespace+":default", "podprogram", "get", "https://kubernetes.default/api/v1/pods")
		assert.Contains(t, p.exec("client", "podprogram", "lookup", "example.com").Fails().Output(), "no such host")
		assert.Equal(t, "one", p.kubectl("get", "--raw", "/api/v1/namespaces/"+p.Namespace+"/services/web:80/proxy/version"))
		assert.Equal(t, 7, p.exec("client", "sh", "-c", "exit 7").Wait())

		port := fmt.Sprint(freePort(t))
		p.start("kubectl", "port-forward", "server", port+":8080")
		awaitPage(t, "http://127.0.0.1:"+port+"/version", "one")

		p.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: talker}, spec: {terminationGracePeriodSeconds: 0,
			containers: [{name: main, image: "` + image + `", command: [sh, -c, "while echo still here; do sleep 0.2; done"]}]}}`)
		p.awaitReady("talker")
		p.start("kubectl", "attach", "talker").AwaitOutput("still here")

		testAClaimKeepsItsData(p, image)
		testAnArchiveIsLoaded(p)
		testOnlySimulatedNodesArePlayed(p)
	})
}

func testAClaimKeepsItsData(p *realProject, image string) {
	p.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	const mount, volume = "volumeMounts: [{name: data, mountPath: /data}]", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	p.runServer("writer", image, mount, volume)
	p.exec("writer", "sh", "-c", "echo kept > /data/file").Succeeds()
	p.kubectl("delete", "pod/writer")
	p.runServer("reader", image, mount, volume)
	assert.Equal(p.t, "kept\n", p.exec("reader", "cat", "/data/file").Succeeds().Output())

	folder := filepath.Join(p.sandbox.Cluster.Dir, "node-root/var/lib/crdlink/volumes", p.kubectl("get", "pvc/data", "-o=jsonpath={.spec.volumeName}"))
	assert.DirExists(p.t, folder)
	p.kubectl("delete", "pod/reader", "pvc/data")
	testenv.Until(p.t, "the volume's folder is gone", func() bool { _, err := os.Stat(folder); return os.IsNotExist(err) })
}

func testAnArchiveIsLoaded(p *realProject) {
	archive := filepath.Join(p.dir, "image.tar")
	tag, err := name.NewTag("example.invalid/team/app:2")
	require.NoError(p.t, err)
	require.NoError(p.t, tarball.WriteToFile(archive, tag, serverImage(p.t, "loaded")))
	load := func(file string) *testenv.Process {
		cmd := exec.Command(testenv.Binary(p.t, "crdlink-sandbox"), "load", file)
		cmd.Env = []string{"HOME=" + p.dir, "KUBECONFIG=" + p.sandbox.Cluster.Kubeconfig}
		return testenv.Start(p.t, cmd)
	}
	assert.Contains(p.t, load(archive).Succeeds().Output(), "loaded example.invalid/team/app:2")
	for _, policy := range []string{"Never", "Always"} {
		p.runServer(strings.ToLower(policy), tag.String(), "imagePullPolicy: "+policy, "")
	}

	folder, err := layout.Write(filepath.Join(p.dir, "oci"), empty.Index)
	require.NoError(p.t, err)
	require.NoError(p.t, folder.AppendImage(serverImage(p.t, "oci"), layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": "short:3"})))
	testenv.Start(p.t, exec.Command("tar", "-cf", archive, "-C", string(folder), ".")).Succeeds()
	assert.Contains(p.t, load(archive).Succeeds().Output(), "loaded docker.io/library/short:3")
	p.runServer("oci", "short:3", "imagePullPolicy: Never", "")

	assert.Contains(p.t, load(filepath.Join(p.dir, "crd.yaml")).Fails().Output(), "crd.yaml: it is no OCI or Docker archive")
}

func testOnlySimulatedNodesArePlayed(p *realProject) {
	p.Apply("{apiVersion: v1, kind: Pod, metadata: {name: absent}, spec: {containers: [{name: main, image: example.invalid/absent}]}}",
		`{apiVersion: v1, kind: Pod, metadata: {name: played}, spec: {containers: [{name: main, image: example.invalid/absent}],
		nodeSelector: {crdlink.dev/simulated: "true"}, tolerations: [{key: kwok.x-k8s.io/node, value: fake}]}}`)
	p.awaitReady("played")
	assert.Contains(p.t, p.kubectl("logs", "played"), "[simulated]")
	absent := p.Await("Pod", "absent", func(pod *unstructured.Unstructured) bool {
		return strings.Contains(fmt.Sprint(pod.Object["status"]), "ErrImagePull")
	})
	assert.Equal(p.t, "real-0", text(absent.Object, "spec", "nodeName"))
}
