package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
	"github.com/crdlink/crdlink/internal/sandbox/registry"
)

// loaderFile tells another process how to reach the node. Its name carries the format version.
const loaderFile = "loader.v1.json"

// Loader puts images into the node of a running sandbox.
type Loader struct {
	Ctr          string `json:"ctr"`
	RegistryPort int    `json:"registryPort"`
	shared       string
}

func saveLoader(shared string, settings layout.Settings) error {
	text, _ := json.Marshal(Loader{Ctr: filepath.Join(settings.Tools, "ctr"), RegistryPort: settings.RegistryPort}) // plain fields
	return os.WriteFile(filepath.Join(shared, loaderFile), text, 0o600)
}

// ErrNoNode is the answer for a sandbox whose pods are simulated.
var ErrNoNode = errors.New("its pods are simulated, and need no images; start it with --pods=real")

// OpenLoader takes the path of a sandbox's kubeconfig.
func OpenLoader(kubeconfig string) (*Loader, error) {
	kubeconfig, err := filepath.EvalSymlinks(kubeconfig)
	if err != nil {
		return nil, err
	}
	l := &Loader{shared: filepath.Join(filepath.Dir(kubeconfig), layout.SharedFolder)}
	text, err := os.ReadFile(filepath.Join(l.shared, loaderFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil, ErrNoNode
	}
	if err != nil {
		return nil, err
	}
	return l, json.Unmarshal(text, l)
}

// unnamed starts the name that containerd makes up for an image which has only a tag.
var unnamed = regexp.MustCompile(`^import-\d{4}-`)

// imported finds the names in what ctr prints.
var imported = regexp.MustCompile(`(?m)^unpacking (\S+) \(sha256:`)

// Load imports an OCI or Docker archive, and returns the names of its images. The registry gets them too, for pods that always pull.
func (l *Loader) Load(ctx context.Context, archive io.Reader) (names []string, _ error) {
	snapshotter, err := os.ReadFile(filepath.Join(l.shared, layout.SnapshotterFile))
	if err != nil {
		return nil, err
	}
	output, err := l.ctr(ctx, archive, "import", "--local", "--snapshotter="+string(snapshotter), "-")
	if err != nil {
		return nil, fmt.Errorf("it is no OCI or Docker archive for this machine's architecture, or it is compressed: %w", err)
	}
	for _, match := range imported.FindAllStringSubmatch(output, -1) {
		if unnamed.MatchString(match[1]) {
			continue
		}
		whole, err := l.publish(ctx, match[1])
		if err != nil {
			return names, fmt.Errorf("%s: %w", match[1], err)
		}
		names = append(names, whole)
	}
	if len(names) == 0 {
		return nil, errors.New("its images have no names; save it with one, as in oci-archive:FILE:example.com/app:1")
	}
	return names, nil
}

// publish gives an image the whole name that the kubelet asks for, which an OCI archive may lack.
func (l *Loader) publish(ctx context.Context, written string) (string, error) {
	reference, err := name.ParseReference(written)
	if err != nil {
		return "", err
	}
	whole := strings.Replace(reference.Name(), name.DefaultRegistry+"/", "docker.io/", 1)
	if whole != written {
		if _, err := l.ctr(ctx, nil, "tag", "--local", "--force", written, whole); err != nil {
			return "", err
		}
	}
	copyName := fmt.Sprintf("127.0.0.1:%d/%s", l.RegistryPort, registry.LoadedName(whole))
	_, err = l.ctr(ctx, nil, "push", "--local", "--plain-http", "--platform=linux/"+runtime.GOARCH, copyName, whole)
	return whole, err
}

func (l *Loader) ctr(ctx context.Context, input io.Reader, args ...string) (string, error) {
	// The socket's whole path may be too long for its address.
	cmd := exec.CommandContext(ctx, l.Ctr, append([]string{"--address=/proc/self/cwd/" + layout.ContainerdSocket, "--namespace=k8s.io", "images"}, args...)...)
	cmd.Dir = l.shared
	cmd.Env = []string{"CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1"}
	cmd.Stdin = input
	var complaint strings.Builder
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, strings.TrimSpace(complaint.String()))
	}
	return string(output), nil
}
