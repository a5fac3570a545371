package skip_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

var shared testenv.PackageSandbox

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

const (
	service    = "{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: hook}, ports: [{port: 443}]}}"
	deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: hook}, spec: {selector: {matchLabels: {app: hook}},
  template: {metadata: {labels: {app: hook}}, spec: {containers: [{name: app, image: app}]}}}}`
)

// world is used by one goroutine, and keeps the warnings of its client's last request.
type world struct {
	*testenv.World
	t        *testing.T
	client   kubernetes.Interface
	warnings []string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return worldIn(t, shared.Cluster(t))
}

func worldIn(t *testing.T, cluster *sandbox.Cluster) *world {
	w := &world{World: testenv.NewWorld(t, cluster), t: t}
	config := rest.CopyConfig(cluster.Config)
	config.WarningHandler = w
	w.client = kubernetes.NewForConfigOrDie(config)
	return w
}

func (w *world) HandleWarningHeader(_ int, _, text string) { w.warnings = append(w.warnings, text) }

// tryConfigMap returns the warnings that a new ConfigMap gets.
func (w *world) tryConfigMap(name string, labels map[string]string) ([]string, error) {
	w.warnings = nil
	_, err := w.client.CoreV1().ConfigMaps(w.Namespace).Create(w.t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return w.warnings, err
}

// run runs kubectl or Helm, which must succeed, and returns all that it printed.
func (w *world) run(input, tool string, args ...string) string {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), testenv.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, testenv.Tool(w.t, tool), args...)
	cmd.Env = []string{"HOME=" + w.t.TempDir(), "KUBECONFIG=" + w.Kubeconfig}
	cmd.Stdin = strings.NewReader(w.Expand(input))
	output, err := cmd.CombinedOutput()
	require.NoError(w.t, err, "%s", output)
	return string(bytes.TrimSpace(output))
}
