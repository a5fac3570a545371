package main

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/crdlink/crdlink/internal/sandbox/foreground"
)

func runCommand(status *int) *cobra.Command {
	var flags clusterFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- CMD [ARG]...",
		Short: "Run a command against a fresh sandbox, then remove the sandbox",
		Long: "Start a sandbox, run CMD with KUBECONFIG set, remove the sandbox and exit with CMD's status.\n" +
			aboutPods,
		Example: "  crdlink-sandbox run -- tilt ci\n  crdlink-sandbox run --nodes 3 -- kubectl get nodes",
		RunE: func(_ *cobra.Command, argv []string) error {
			if len(argv) == 0 {
				return errors.New("run needs a command, as in `crdlink-sandbox run -- tilt ci`")
			}
			opts, err := flags.options()
			if err != nil {
				return err
			}
			opts.StageWarnings, opts.FetchProgress = os.Stderr, os.Stderr
			began := time.Now()
			*status, err = foreground.Run(opts, argv, func(kubeconfig string) {
				say("the cluster is ready after %.1fs. %s", time.Since(began).Seconds(), describePods(kubeconfig))
			})
			return err
		},
	}
	flags.register(cmd)
	cmd.Flags().SetInterspersed(false) // flags after CMD are CMD's, even without the --
	return cmd
}
