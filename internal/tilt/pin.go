package tilt

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// folderPattern names a Tilt's private folder after its process, so that a later Tilt can tell when it is no longer needed.
const folderPattern = "tilt-%d-"

// PinnedKubeconfig is the path of the kubeconfig in a folder that Pin made.
func PinnedKubeconfig(folder string) string { return filepath.Join(folder, "kubeconfig") }

// sourceKubeconfig is a link to the file that $KUBECONFIG named when Tilt started, if it named one.
func sourceKubeconfig(folder string) string { return filepath.Join(folder, "source") }

// Pin returns a new private folder, whose kubeconfig holds this Tilt's cluster, user and namespace and nothing else.
// It takes nothing from Tilt's own copy, which is named after the port and rewritten by any other Tilt command on that port.
func (i Invocation) Pin() (folder string, _ error) {
	started, err := ParentProcess()
	if err != nil {
		return "", err
	}
	rules := clientcmd.ClientConfigLoadingRules{Precedence: started.kubeconfigs()}
	whole, err := rules.Load()
	if err != nil {
		return "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	pinned := onlyContext(whole, i.Context, i.Namespace)
	if changed := started.changedKubeconfig(); changed != "" && differsFromTilts(pinned) {
		return "", fmt.Errorf("%s has changed since Tilt started, and context %q may no longer be Tilt's cluster; restart Tilt", changed, i.Context)
	}
	prefix, err := PrivatePath(fmt.Sprintf(folderPattern, os.Getppid()))
	if err != nil {
		return "", err
	}
	removeEndedFolders(filepath.Dir(prefix))
	folder, err = os.MkdirTemp(filepath.Split(prefix))
	if err != nil {
		return "", err
	}
	if named := started.kubeconfigs(); len(named) == 1 && started.getenv(clientcmd.RecommendedConfigPathEnvVar) != "" {
		err = os.Symlink(named[0], sourceKubeconfig(folder))
	}
	return folder, errors.Join(err, clientcmd.WriteToFile(pinned, PinnedKubeconfig(folder)))
}

// changedKubeconfig names a kubeconfig that was written after the process started, if any was.
func (p Process) changedKubeconfig() string {
	for _, path := range p.kubeconfigs() {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(p.started) {
			return path
		}
	}
	return ""
}

// differsFromTilts reports whether Tilt's own copy has the same context, with another server.
func differsFromTilts(pinned clientcmdapi.Config) bool {
	tilts, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	if err != nil {
		return false
	}
	server := func(config clientcmdapi.Config) string {
		for _, cluster := range config.Clusters {
			return cluster.Server
		}
		return ""
	}
	theirs := server(onlyContext(tilts, pinned.CurrentContext, ""))
	return theirs != "" && theirs != server(pinned)
}

// kubeconfigs returns the files from which the process took its context.
func (p Process) kubeconfigs() []string {
	paths := filepath.SplitList(p.getenv(clientcmd.RecommendedConfigPathEnvVar))
	if len(paths) == 0 {
		return []string{filepath.Join(p.getenv("HOME"), clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)}
	}
	for i, path := range paths {
		if path != "" && !filepath.IsAbs(path) {
			paths[i] = filepath.Join(p.Dir, path)
		}
	}
	return paths
}

// onlyContext leaves out what is missing, since a Tiltfile loads without a cluster. A row then says what is wrong.
func onlyContext(whole *clientcmdapi.Config, name, namespace string) clientcmdapi.Config {
	pinned := *clientcmdapi.NewConfig()
	context := whole.Contexts[name]
	if context == nil {
		return pinned
	}
	context.Namespace = namespace
	pinned.CurrentContext = name
	pinned.Contexts[name] = context
	if cluster := whole.Clusters[context.Cluster]; cluster != nil {
		pinned.Clusters[context.Cluster] = cluster
	}
	if user := whole.AuthInfos[context.AuthInfo]; user != nil {
		pinned.AuthInfos[context.AuthInfo] = user
	}
	return pinned
}

// removeEndedFolders clears away the copies of Tilts that have ended, since Tilt runs nothing as it exits.
func removeEndedFolders(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscanf(entry.Name(), folderPattern, &pid); err == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}
