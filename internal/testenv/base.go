package testenv

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// InstallBase builds config/NAME with kustomize, and applies it with strict validation.
func (w *World) InstallBase(name string) {
	w.T.Helper()
	var built strings.Builder
	build := exec.Command(Tool(w.T, "kustomize"), "build", filepath.Join(Root(), "config", name))
	build.Stdout = &built
	Start(w.T, build).Succeeds()
	apply := exec.Command(Tool(w.T, "kubectl"), "--kubeconfig", w.Cluster.Kubeconfig, "--cache-dir", w.T.TempDir(),
		"apply", "--server-side", "--validate=strict", "--warnings-as-errors", "-f", "-")
	apply.Stdin = strings.NewReader(built.String())
	Start(w.T, apply).Succeeds()
}

// Deploy installs a controller's base, and returns a kubeconfig with its ServiceAccount's token and namespace.
// The base's pod is simulated, so the caller runs the controller in its place.
func (w *World) Deploy(controller string) string {
	w.T.Helper()
	w.InstallBase("deploy/" + controller)
	name := "crdlink-" + controller
	granted, err := corev1client.NewForConfigOrDie(w.Cluster.Config).ServiceAccounts(name).
		CreateToken(context.Background(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(w.T, err)
	return w.editedKubeconfig(func(context *clientcmdapi.Context, user *clientcmdapi.AuthInfo) {
		context.Namespace = name
		*user = clientcmdapi.AuthInfo{Token: granted.Status.Token}
	})
}

// KubeconfigOf returns the path of a kubeconfig that has only a user's rights.
func (w *World) KubeconfigOf(name string) string {
	w.T.Helper()
	return w.editedKubeconfig(func(_ *clientcmdapi.Context, user *clientcmdapi.AuthInfo) { user.Impersonate = name })
}

func (w *World) editedKubeconfig(edit func(*clientcmdapi.Context, *clientcmdapi.AuthInfo)) string {
	config, err := clientcmd.LoadFromFile(w.Kubeconfig)
	require.NoError(w.T, err)
	context := config.Contexts[config.CurrentContext]
	edit(context, config.AuthInfos[context.AuthInfo])
	path := filepath.Join(w.T.TempDir(), "kubeconfig")
	require.NoError(w.T, clientcmd.WriteToFile(*config, path))
	return path
}
