// Command static-pod-check is a node-problem-detector plugin that reports whether every static pod of a node has its mirror pod.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // a kubeconfig may name an auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/extensions/crdlink"
	"github.com/crdlink/crdlink/internal/nodereadiness/staticpods"
)

func main() {
	var (
		kubeconfig string
		timeout    time.Duration
	)
	// 0 opens the gate, so a stray -v or --help among a monitor's arguments must not give it.
	code := staticpods.CannotTell
	if len(os.Args) == 2 && slices.Contains([]string{"-h", "--help", "--version"}, os.Args[1]) {
		code = 0
	}
	check := staticpods.Check{Details: os.Stderr, Connect: func() (*rest.Config, error) {
		if kubeconfig == "" {
			return rest.InClusterConfig()
		}
		return clientcmd.BuildConfigFromFlags("", kubeconfig)
	}}
	report := func(result staticpods.Result) {
		fmt.Println(result)
		code = result.Code
	}
	command := &cobra.Command{
		Use:           "static-pod-check",
		Short:         "Exit with 0 if every static pod has its mirror pod, 1 if one is missing, and 2 if that cannot be told",
		Version:       crdlink.Version(),
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(command *cobra.Command, _ []string) error {
			switch {
			case check.Node == "":
				return errors.New("set --node-name or NODE_NAME")
			case check.Path == "":
				return errors.New("--manifest-dir is empty")
			case timeout <= 0:
				return errors.New("--timeout must be above zero")
			}
			ctx, cancel := context.WithTimeout(command.Context(), timeout)
			defer cancel()
			report(check.Run(ctx))
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&check.Path, "manifest-dir", "/etc/kubernetes/manifests", "the kubelet's staticPodPath: a `folder`, or one file")
	flags.StringVar(&check.Node, "node-name", os.Getenv("NODE_NAME"), "the node's `name` (default: $NODE_NAME)")
	flags.StringVar(&kubeconfig, "kubeconfig", "", "a kubeconfig `file` (default: the pod's service account)")
	flags.DurationVar(&timeout, "timeout", 4*time.Second, "when to give up; keep it below the detector's timeout")
	flags.BoolVar(&check.AllowMissingPath, "allow-missing-dir", false, "take a missing folder for an empty one, and not for a forgotten mount")
	if err := command.Execute(); err != nil {
		fmt.Fprintf(os.Stderr, "static-pod-check: %v; see --help\n", err)
		report(staticpods.Undecided(err.Error()))
	}
	os.Exit(code)
}
