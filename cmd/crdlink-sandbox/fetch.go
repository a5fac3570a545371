package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/crdlink/crdlink/internal/sandbox"
)

func fetchCommand() *cobra.Command {
	var flags clusterFlags
	cmd := &cobra.Command{
		Use:   "fetch",
		Short: "Fetch or build the programs that a sandbox needs, and start nothing",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts, err := flags.options()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			opts.FetchProgress = os.Stderr
			if _, err := sandbox.Fetch(ctx, opts); ctx.Err() != nil {
				return errInterrupted
			} else if err != nil {
				return err
			}
			say("all that a sandbox with %s pods needs is on this machine", flags.pods)
			return nil
		},
	}
	flags.registerParts(cmd)
	return cmd
}
