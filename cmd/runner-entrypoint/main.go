// Command runner-entrypoint is the runner image's first process: it registers the runner and supervises its listener.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/crdlink/crdlink/extensions/crdlink"
	"github.com/crdlink/crdlink/internal/runners/entrypoint"
)

func main() {
	status := 0
	command := &cobra.Command{
		Use:           "runner-entrypoint",
		Short:         "Register a GitHub Actions runner, as RUNNER_NAME, RUNNER_TOKEN and the like describe it, and supervise its listener",
		Version:       crdlink.Version(),
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(command *cobra.Command, _ []string) error {
			settings, err := entrypoint.ReadSettings(os.Getenv)
			if err != nil {
				return err
			}
			if err := hideEnvironment(); err != nil {
				return fmt.Errorf("hiding the token from jobs: %w", err)
			}
			if os.Getpid() == 1 {
				status, err = runAsInit(command.Context())
				return err
			}
			return entrypoint.Run(command.Context(), settings, os.Stdout)
		},
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "runner-entrypoint:", err)
		status = 1
	}
	os.Exit(status)
}
