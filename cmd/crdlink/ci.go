package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/crdlink/crdlink/internal/link/cli"
	"github.com/crdlink/crdlink/internal/tilt/ci"
)

func ciCommand() *cobra.Command {
	var report string
	cmd := &cobra.Command{
		Use:     "ci --junit FILE [-- ARGUMENTS OF TILT CI]",
		Short:   "Run `tilt ci`, and write each row's verdict, cause and time to a JUnit file",
		Example: "  crdlink-sandbox run -- crdlink ci --junit report.xml -- --timeout 10m",
		RunE: func(cmd *cobra.Command, args []string) error {
			if report == "" {
				return cli.BadInput(errors.New("--junit is required; without a report, run `tilt ci` itself"))
			}
			passed, err := ci.Run(cmd.Context(), args, report)
			if err == nil && !passed {
				return cli.ErrReported
			}
			return err
		},
	}
	cmd.Flags().StringVar(&report, "junit", "", "the `file` to write")
	return cmd
}
