package tools

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const envPrefix = "conda-"

// condaPlatforms are those for which conda-forge has a control plane.
var condaPlatforms = []string{"linux/amd64", "darwin/arm64"}

func findConda() string {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// fromConda makes a new environment and links to its executables. Copies would
// not do: Tilt loads libraries from beside itself.
func (in installer) fromConda(ctx context.Context, conda string, tools []Tool) error {
	var specs []string
	for _, tool := range tools {
		if spec := tool.condaPackage + "==" + tool.Version; !slices.Contains(specs, spec) {
			specs = append(specs, spec)
		}
	}
	env := envPrefix + strings.ToLower(rand.Text()[:8])
	fmt.Fprintf(in.progress, "Installing from conda-forge with %s: %s\n", filepath.Base(conda), strings.Join(specs, " "))
	cmd := exec.CommandContext(ctx, conda, append(
		[]string{"create", "--yes", "--prefix", in.state(env), "--override-channels", "--channel", "conda-forge"}, specs...)...)
	cmd.Stdout, cmd.Stderr = in.progress, in.progress
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s could not install the tools; see what it printed, and check the network: %w", filepath.Base(conda), err)
	}

	for _, tool := range tools {
		// A relative link survives a move of the folder.
		target := filepath.Join(stateDir, env, "bin", tool.Name)
		if _, err := exec.LookPath(filepath.Join(in.dir, target)); err != nil {
			return fmt.Errorf("conda-forge's package %s has no executable %s: %w", tool.condaPackage, tool.Name, err)
		}
		link := filepath.Join(in.scratch(), tool.Name)
		if err := os.Symlink(target, link); err != nil {
			return err
		}
		if err := in.place(tool, link); err != nil {
			return err
		}
	}
	return nil
}
