package main

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // a kubeconfig may name an auth-provider
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/sandbox/detector"
)

// detectorCommand is private to the nodereadiness extension. It works on no context but a sandbox's.
func detectorCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "detector MONITOR SELECTOR -- PLUGIN [ARG]...",
		Hidden: true,
		Args:   cobra.MinimumNArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			monitor, err := detector.ReadMonitor(args[0])
			if err != nil {
				return err
			}
			files := clientcmd.NewDefaultClientConfigLoadingRules()
			config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(files, &clientcmd.ConfigOverrides{CurrentContext: sandbox.ContextName}).ClientConfig()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			plugin := slices.Concat(args[2:], []string{"--kubeconfig=" + files.GetDefaultFilename()})
			return detector.Detector{Monitor: monitor, Selector: args[1], Command: plugin, Interval: time.Second, Out: os.Stdout}.Run(ctx, config)
		},
	}
}
