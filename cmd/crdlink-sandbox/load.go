package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/crdlink/crdlink/internal/sandbox/background"
	"github.com/crdlink/crdlink/internal/sandbox/node"
)

func loadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load FILE",
		Short: "Put the images of an OCI or Docker archive on the real node, under their own names",
		Long: "Put the images of an OCI or Docker archive on the real node, under their own names. FILE may be -.\n" +
			"Without --name, it is the sandbox of $KUBECONFIG, if that has real pods.",
	}
	named(cmd, func(ctx context.Context, name string, s background.Sandbox) error {
		loader, err := node.OpenLoader(os.Getenv("KUBECONFIG"))
		if err != nil || cmd.Flags().Changed("name") {
			loader, err = loaderOf(s, name)
		}
		if err != nil {
			return err
		}
		return load(ctx, loader, cmd.Flags().Arg(0))
	})
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("load takes one archive, as in `crdlink-sandbox load app.tar`")
		}
		return nil
	}
	return cmd
}

func loaderOf(s background.Sandbox, name string) (*node.Loader, error) {
	kubeconfig, err := s.Kubeconfig()
	if err != nil {
		return nil, err
	}
	loader, err := node.OpenLoader(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("sandbox %q: %w", name, err)
	}
	return loader, nil
}

func load(ctx context.Context, loader *node.Loader, path string) (err error) {
	archive := os.Stdin
	if path != "-" {
		archive, err = os.Open(path)
	}
	if err != nil {
		return err
	}
	defer archive.Close()
	names, err := loader.Load(ctx, archive)
	for _, name := range names {
		say("loaded %s", name)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
