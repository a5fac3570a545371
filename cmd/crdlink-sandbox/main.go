// Command crdlink-sandbox runs a Kubernetes cluster for development, without Docker.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/crdlink/crdlink/extensions/crdlink"
	"github.com/crdlink/crdlink/internal/sandbox/node"
)

const aboutPods = "Its nodes and pods are simulated, unless --pods=real gives it a node that runs containers."

// describePods says what a running sandbox has.
func describePods(kubeconfig string) string {
	loader, err := node.OpenLoader(kubeconfig)
	if err != nil {
		return "Its nodes and pods are simulated: it runs no containers."
	}
	return fmt.Sprintf("Its pods are real, and its registry is localhost:%d.", loader.RegistryPort)
}

func main() {
	// The terminal belongs to the user's command. What matters reaches the sandbox's logs.
	klog.SetLogger(logr.Discard())

	status := 0
	root := &cobra.Command{
		Use:   "crdlink-sandbox",
		Short: "A Kubernetes cluster for development, without Docker",
		Long: "A Kubernetes cluster for development, without Docker: etcd and the real API server,\n" +
			"controller manager and scheduler, on loopback.\n" + aboutPods,
		Version:       crdlink.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(&status), upCommand(), downCommand(), kubeconfigCommand(), fetchCommand(), loadCommand(), serveCommand(), detectorCommand())
	root.AddCommand(nodeCommands()...)

	cmd, err := root.ExecuteC()
	if err != nil {
		if cmd.Hidden {
			fmt.Fprintln(os.Stderr, err) // another command relays this, under its own prefix
		} else {
			say("%v", err)
		}
		status = max(status, 1)
		if errors.Is(err, errInterrupted) {
			status = 130
		}
	}
	os.Exit(status)
}

// say writes to standard error, which leaves standard output to the user's command.
func say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "crdlink-sandbox: "+format+"\n", args...)
}
