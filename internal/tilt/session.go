// Package tilt describes one run of Tilt: its command line, its process, and the cluster that it is pinned to. Only the packages below it talk to Tilt.
package tilt

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/host"
	"github.com/crdlink/crdlink/internal/link/inventory"
)

const (
	// SessionVariable carries the session to a row's commands. A change restarts every row, so it holds only what a reload leaves alone.
	SessionVariable = "CRDLINK_SESSION"
)

// Invocation is what a Tiltfile knows of the Tilt that runs it.
type Invocation struct {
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

// Session returns the run of Tilt that made the call. It must be called in a child of that Tilt.
func (i Invocation) Session() Session {
	line := ParseCommandLine(i.Argv)
	return Session{
		Executable: i.Executable, Port: line.Port, Host: line.Host, PID: os.Getppid(), CI: i.Subcommand == "ci",
		Project: inventory.ProjectAt(i.Tiltfile), Context: i.Context, Namespace: i.Namespace, Folder: i.Folder, NamespaceGiven: line.Namespace != "",
	}
}

// SessionFromEnvironment returns the session that started this process.
func SessionFromEnvironment() (Session, error) {
	var session Session
	if err := json.Unmarshal([]byte(os.Getenv(SessionVariable)), &session); err != nil {
		return session, errors.New("this command is for the crdlink extension to run; outside Tilt, use `crdlink apply`")
	}
	return session, nil
}

// Encode gives the value of SessionVariable.
func (s Session) Encode() string {
	data, _ := json.Marshal(s) // plain fields
	return string(data)
}

// Kubeconfig reads the pinned copy alone. Tilt's own copy, which $KUBECONFIG names, may by now be another project's.
func (s Session) Kubeconfig() clientcmd.ClientConfig {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: PinnedKubeconfig(s.Folder)}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: s.Context, Context: clientcmdapi.Context{Namespace: s.Namespace}}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// KubectlFlags make a command that the user pastes go to this session's cluster, whatever the current context is by then.
func (s Session) KubectlFlags() []string {
	var flags []string
	if source, err := os.Readlink(sourceKubeconfig(s.Folder)); err == nil {
		flags = append(flags, "--kubeconfig", source)
	}
	if s.Context != "" {
		flags = append(flags, "--context", s.Context)
	}
	return flags
}

// Cluster returns a client for the pinned cluster. The API server's warnings go to log.
func (s Session) Cluster(log func(string)) (*cluster.Client, error) {
	if _, err := os.Stat(PinnedKubeconfig(s.Folder)); err != nil {
		return nil, fmt.Errorf("the copy of Tilt's kubeconfig is gone; restart Tilt: %w", err)
	}
	return cluster.FromKubeconfig(s.Kubeconfig(), log)
}

// HostOptions returns those for the processes of a row, without the functions.
func (s Session) HostOptions(client *cluster.Client, row string) (host.Options, error) {
	locks, err := PrivatePath("")
	owner := fmt.Sprintf("row %q in %s", row, s.Project)
	return host.Options{Client: client, Kubeconfig: PinnedKubeconfig(s.Folder), Folder: s.Folder, Locks: locks, Owner: owner}, err
}
