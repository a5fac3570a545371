package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdlink/crdlink/extensions/crdlink"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

var shared = testenv.PackageSandbox{Options: sandbox.Options{Bare: true}}

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

// launch starts the program with no way to find a cluster but its arguments.
func launch(t *testing.T, args ...string) *testenv.Process {
	cmd := exec.Command(testenv.Binary(t, "crdlink-controllers"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	return testenv.Start(t, cmd)
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", loopback+":0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// status returns 0 when there is no answer.
func status(client *http.Client, url string) int {
	response, err := client.Get(url)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "stages.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestVersion(t *testing.T) {
	assert.Equal(t, "crdlink-controllers version "+crdlink.Version()+"\n", launch(t, "--version").Succeeds().Output())
}

func TestRefusalsNameTheFlag(t *testing.T) {
	all := func(args ...string) []string { return append(args, "--controllers=stages", "--manage-all-nodes") }
	for want, args := range map[string][]string{
		"pass --controllers with any of": nil,
		`there is no "stage"`:            {"--controllers=stage"},
		"no nodes to manage":             {"--controllers=stages", "--manage-nodes-with-label-selector= "},
		"named in several ways":          all("--manage-single-node=a"),
		`--cidr: "10.0.0.0" is not`:      all("--cidr=10.0.0.0"),
		`--node-ip: "host" is not`:       all("--node-ip=host"),
		"needs --client-ca-file":         all("--server-address=127.0.0.1:0"),
		"needs a place to listen":        all("--client-ca-file=ca.crt"),
		"absent.yaml":                    all("--stages=absent.yaml"),
		"no Kubernetes context is set":   all(),
		`context "other" does not exist`: all("--context=other"),

		`--manage-nodes-with-label-selector: "a in" is not`: {"--controllers=stages", "--manage-nodes-with-label-selector=a in"},
	} {
		assert.Contains(t, launch(t, args...).Fails().Output(), want)
	}
}

// standIn is a controller that needs one CRD and does nothing.
type standIn struct{ crd string }

func (standIn) addFlags(*pflag.FlagSet)           {}
func (standIn) prepare(logr.Logger) error         { return nil }
func (standIn) addToScheme(*runtime.Scheme) error { return nil }
func (s standIn) crds() []string                  { return []string{s.crd} }

func (standIn) start(_ context.Context, _ manager.Manager, ready func()) error {
	ready()
	return nil
}

func TestControllerWaitsForItsCRDAndHoldsUpNoOther(t *testing.T) {
	w := testenv.NewWorld(t, shared.Cluster(t))
	health, metrics := freeAddress(t), freeAddress(t)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	command := newCommand(map[string]controller{
		"stages":  &stagesController{},
		"widgets": standIn{w.Expand(testenv.WidgetCRDName)},
	})
	command.SetErr(log)
	command.SetArgs([]string{
		"--controllers=widgets,stages", "--manage-single-node=none", "--kubeconfig=" + w.Kubeconfig,
		"--health-address=" + health, "--metrics-address=" + metrics,
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- command.ExecuteContext(ctx) }()
	awaitOK := func(address, path string) {
		testenv.Until(t, path+" is ok", func() bool { return status(http.DefaultClient, fmt.Sprint("http://", address, path)) == http.StatusOK })
	}

	awaitOK(health, "/healthz")
	awaitOK(health, "/readyz/stages")
	awaitOK(metrics, "/metrics")
	testenv.Until(t, "it says what it waits for", func() bool {
		text, _ := os.ReadFile(log.Name())
		return regexp.MustCompile(`Waiting for a CRD.*widgets`).Match(text)
	})
	assert.Equal(t, http.StatusInternalServerError, status(http.DefaultClient, "http://"+health+"/readyz"))
	w.Apply(testenv.WidgetCRD)
	awaitOK(health, "/readyz")
	cancel()
	assert.NoError(t, <-ended)
}
