package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/sandbox/node/inside"
	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

// nodeCommands are what a sandbox with real pods runs of this program.
func nodeCommands() []*cobra.Command {
	return []*cobra.Command{
		{Use: layout.InitCommand, Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			return inside.Run(cmd.Context(), os.Stdin, os.Stdout)
		}},
		{Use: layout.BundleCommand, Hidden: true, RunE: func(_ *cobra.Command, args []string) error { return inside.EditBundle(args) }},
		{Use: layout.RemoveCommand, Hidden: true, Args: cobra.ExactArgs(1), RunE: func(_ *cobra.Command, args []string) error {
			return inside.RemoveRoot(os.Stdin, args[0])
		}},
		{Use: sandbox.RemoveCommand, Hidden: true, Args: cobra.ExactArgs(1), RunE: func(_ *cobra.Command, args []string) error {
			if _, err := os.Stat(filepath.Join(args[0], layout.RootFolder)); err != nil {
				return err
			}
			return sandbox.RemoveFolder(args[0])
		}},
	}
}
