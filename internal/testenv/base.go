package testenv

import (
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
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

// KubeconfigOf returns the path of a kubeconfig that has only a user's rights.
func (w *World) KubeconfigOf(user string) string {
	w.T.Helper()
	config, err := clientcmd.LoadFromFile(w.Cluster.Kubeconfig)
	require.NoError(w.T, err)
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo].Impersonate = user
	path := filepath.Join(w.T.TempDir(), "kubeconfig")
	require.NoError(w.T, clientcmd.WriteToFile(*config, path))
	return path
}
