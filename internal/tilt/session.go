// Package tilt shows a row in Tilt. No other package talks to Tilt.
package tilt

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/inventory"
)

const (
	// sessionVariable carries the session to a row's commands. A change restarts every row, so it holds only what a reload leaves alone.
	sessionVariable = "CRDLINK_SESSION"
)

// invocation is what a Tiltfile knows of the Tilt that runs it.
type invocation struct {
	Argv       []string `json:"argv"`
	Executable string   `json:"executable"`
	Subcommand string   `json:"subcommand"`
	Tiltfile   string   `json:"tiltfile"`
	Context    string   `json:"context"`
	Namespace  string   `json:"namespace"`
	// Extension is the folder of the crdlink extension.
	Extension string `json:"extension"`
	// Folder is what Pin made for this Tilt.
	Folder string `json:"folder"`
}

// Session is one run of Tilt.
type Session struct {
	Executable string `json:"executable"`
	Port       string `json:"port"`
	Host       string `json:"host,omitempty"`
	PID        int    `json:"pid"`
	CI         bool   `json:"ci,omitempty"`
	Project    string `json:"project"`
	Context    string `json:"context"`
	Namespace  string `json:"namespace"`
	Folder     string `json:"folder"`
	// NamespaceGiven is set if Namespace comes from Tilt's command line, and not from the context.
	NamespaceGiven bool `json:"namespaceGiven,omitempty"`
}

func (i invocation) session() Session {
	line := parseCommandLine(i.Argv)
	return Session{
		Executable: i.Executable, Port: line.port, Host: line.host, PID: os.Getppid(), CI: i.Subcommand == "ci",
		Project: inventory.ProjectAt(i.Tiltfile), Context: i.Context, Namespace: i.Namespace, Folder: i.Folder, NamespaceGiven: line.namespace != "",
	}
}

// SessionFromEnvironment returns the session that started this process.
func SessionFromEnvironment() (Session, error) {
	var session Session
	if err := json.Unmarshal([]byte(os.Getenv(sessionVariable)), &session); err != nil {
		return session, errors.New("this command is for the crdlink extension to run; outside Tilt, use `crdlink apply`")
	}
	return session, nil
}

func (s Session) encode() string {
	data, _ := json.Marshal(s) // plain fields
	return string(data)
}

// kubeconfig reads the pinned copy alone. Tilt's own copy, which $KUBECONFIG names, may by now be another project's.
func (s Session) kubeconfig() clientcmd.ClientConfig {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: pinnedKubeconfig(s.Folder)}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: s.Context, Context: clientcmdapi.Context{Namespace: s.Namespace}}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// kubectlFlags make a command that the user pastes go to this session's cluster, whatever the current context is by then.
func (s Session) kubectlFlags() []string {
	var flags []string
	if source, err := os.Readlink(sourceKubeconfig(s.Folder)); err == nil {
		flags = append(flags, "--kubeconfig", source)
	}
	if s.Context != "" {
		flags = append(flags, "--context", s.Context)
	}
	return flags
}

func (s Session) cluster(log func(string)) (*cluster.Client, error) {
	if _, err := os.Stat(pinnedKubeconfig(s.Folder)); err != nil {
		return nil, fmt.Errorf("the copy of Tilt's kubeconfig is gone; restart Tilt: %w", err)
	}
	return cluster.FromKubeconfig(s.kubeconfig(), log)
}

// runtimePath returns a path for one of a row's local files. It is short, as that of a socket must be.
func (s Session) runtimePath(row, extension string) (string, error) {
	return privatePath(shortHash(fmt.Sprint(s.PID), s.Port, s.Project, row) + extension)
}

// privatePath returns a path in a temporary folder that only this user can read.
func privatePath(name string) (string, error) {
	base := os.TempDir()
	if len(base) > 60 {
		base = "/tmp"
	}
	dir := filepath.Join(base, fmt.Sprint("crdlink-", os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(stat.Uid) != os.Getuid() || info.Mode().Perm()&0o077 != 0 {
		return "", fmt.Errorf("%s is not a private folder of yours; remove it, or set TMPDIR", dir)
	}
	return filepath.Join(dir, name), nil
}

func shortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}
