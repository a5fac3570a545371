package stages

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// kustomizeTimeout leaves room for fetching a remote base.
const kustomizeTimeout = 2 * time.Minute

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

func sourceName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

func readSource(path string) ([]manifest.Object, error) {
	if path == "-" {
		return manifest.ReadFrom(sourceName(path), os.Stdin)
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() && slices.Contains(kustomizationNames, info.Name()) {
		return kustomize(filepath.Dir(path))
	}
	for _, name := range kustomizationNames {
		if _, err := os.Stat(filepath.Join(path, name)); err == nil {
			return kustomize(path)
		}
	}
	return manifest.ReadPath(path)
}

// kustomize runs the user's own program, as Tilt does, so that a folder builds the same here as everywhere else.
func kustomize(folder string) ([]manifest.Object, error) {
	// An absolute path cannot be taken for a flag or a URL.
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), kustomizeTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "kustomize", "build", absolute)
	if command.Err != nil {
		command = exec.CommandContext(ctx, "kubectl", "kustomize", absolute)
	}
	if command.Err != nil {
		return nil, fmt.Errorf("%s: a kustomize folder needs kustomize or kubectl on the PATH; install one, or pass the built YAML", folder)
	}
	var complaints bytes.Buffer
	command.Stderr, command.WaitDelay = &complaints, time.Second
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %s %s: %w: %s", folder, command.Args[0], command.Args[1], err, bytes.TrimSpace(complaints.Bytes()))
	}
	return manifest.Read(folder+" (as built by kustomize)", output)
}
