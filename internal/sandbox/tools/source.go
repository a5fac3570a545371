package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// fromSource builds static programs, which run in a node whatever libraries the host has. Go checks each module against its checksum database.
func (in installer) fromSource(ctx context.Context, tools []Tool) error {
	for _, tool := range tools {
		fmt.Fprintf(in.progress, "Building %s %s with Go; containerd takes a few minutes\n", tool.Name, tool.Version)
		cmd := exec.CommandContext(ctx, "go", "install", "-tags=no_btrfs,no_devmapper,no_zfs", "-ldflags=-s -w", tool.goPackage+"@v"+tool.Version)
		cmd.Dir = in.scratch()
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+in.scratch(), "GOFLAGS=", "GOOS=", "GOARCH=", "GOWORK=off")
		cmd.Stdout, cmd.Stderr = in.progress, in.progress
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s could not be built; see what Go printed, and check the network: %w", tool.Name, err)
		}
		if err := in.place(tool, filepath.Join(in.scratch(), tool.Name)); err != nil {
			return err
		}
	}
	return nil
}
