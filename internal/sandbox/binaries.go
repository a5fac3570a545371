package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/internal/sandbox/node"
	"github.com/crdlink/crdlink/internal/sandbox/tools"
)

// BinDirEnv names the variable that stands in for an empty Options.BinDir.
const BinDirEnv = "CRDLINK_SANDBOX_BIN_DIR"

// sourceEnv names the variable that holds the tools.Source of a fetch.
const sourceEnv = "CRDLINK_SANDBOX_SOURCE"

const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
)

// nodeTools is the key of the folder that holds the real node's programs.
const nodeTools = "node"

// Prepare checks that the machine can run such a sandbox, and returns what Fetch does.
func Prepare(ctx context.Context, opts Options) (map[string]string, error) {
	if opts.RealPods {
		if err := node.CheckHost(opts.Offline); err != nil {
			return nil, err
		}
	}
	return Fetch(ctx, opts)
}

// Fetch maps each program that a sandbox needs to its path, and fetches or builds those that the machine lacks.
func Fetch(ctx context.Context, opts Options) (map[string]string, error) {
	binaries, err := Binaries(ctx, opts.BinDir, opts.FetchProgress)
	if err != nil || !opts.RealPods {
		return binaries, err
	}
	binaries[nodeTools], err = findNodeTools(ctx, cmp.Or(opts.BinDir, os.Getenv(BinDirEnv)), cmp.Or(opts.FetchProgress, io.Discard))
	return binaries, err
}

// findNodeTools takes none from PATH, since they have to be in one folder, and to fit each other.
func findNodeTools(ctx context.Context, binDir string, progress io.Writer) (string, error) {
	pins := tools.Node(runtime.GOARCH)
	if binDir != "" {
		dir, err := filepath.Abs(filepath.Join(binDir, tools.NodeFolder))
		if missing := slices.DeleteFunc(pins, func(tool tools.Tool) bool { return findIn([]string{dir}, tool.Name) != "" }); len(missing) > 0 {
			return "", fmt.Errorf("no executable %s in %s: correct --bin-dir or $%s, or leave both out to have the node's programs fetched", missing[0].Name, dir, BinDirEnv)
		}
		return dir, err
	}
	for _, near := range nearExecutable() {
		if dir := filepath.Join(near, tools.NodeFolder); !tools.Lacks(dir, pins) {
			return dir, nil
		}
	}
	dir, err := install(ctx, "node-"+tools.NodeRelease, pins, progress)
	if err != nil {
		return "", fmt.Errorf("the node's programs are not installed, and could not be fetched: %w\nTo choose where they come from, set $%s to conda or releases", err, sourceEnv)
	}
	return dir, nil
}

// Binaries maps each control plane binary to its path, and fetches the pinned ones if the machine lacks any.
// A folder that the user named is the only place searched, so that a typo cannot pick another version.
func Binaries(ctx context.Context, binDir string, progress io.Writer) (map[string]string, error) {
	binDir = cmp.Or(binDir, os.Getenv(BinDirEnv))
	if binDir == "" {
		if found, missing := findAll(searchPath()); len(missing) == 0 {
			return found, nil
		}
		var err error
		pins := tools.ControlPlane(runtime.GOOS, runtime.GOARCH)
		binDir, err = install(ctx, "kubernetes-"+pins[0].Version, pins, cmp.Or(progress, io.Discard))
		if err != nil {
			return nil, fmt.Errorf("the control plane is not installed, and could not be fetched: %w\n"+
				"To choose where it comes from, set $%s to conda or releases. To do without a download, put %s, %s and %s on PATH, or name their folder with --bin-dir",
				err, sourceEnv, apiServer, controllerManager, scheduler)
		}
	}
	found, missing := findAll([]string{binDir})
	if len(missing) > 0 {
		return nil, fmt.Errorf("no executable %s in %s: correct --bin-dir or $%s, or leave both out to have the control plane found or fetched",
			strings.Join(missing, ", "), binDir, BinDirEnv)
	}
	return found, nil
}

// install returns a folder in the user's cache. Each version has its own, so that two releases of crdlink do not undo each other's work.
func install(ctx context.Context, name string, pins []tools.Tool, progress io.Writer) (string, error) {
	dir, err := cacheFolder(name)
	if err != nil {
		return "", err
	}
	return dir, tools.Install(ctx, dir, pins, cmp.Or(tools.Source(os.Getenv(sourceEnv)), tools.Auto), progress)
}

func cacheFolder(name string) (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "crdlink", name), err
}

func searchPath() []string {
	dirs := nearExecutable()
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// nearExecutable lists this program's folder and, for one in a checkout's bin, that checkout's tools.
func nearExecutable() []string {
	exe, err := os.Executable()
	if err == nil {
		exe, err = filepath.EvalSymlinks(exe)
	}
	if err != nil {
		return nil
	}
	dir := filepath.Dir(exe)
	if filepath.Base(dir) != "bin" {
		return []string{dir}
	}
	return []string{dir, filepath.Join(dir, "..", ".tools", "bin")}
}

func findAll(dirs []string) (found map[string]string, missing []string) {
	found = map[string]string{}
	for _, name := range []string{apiServer, controllerManager, scheduler} {
		found[name] = findIn(dirs, name)
		if found[name] == "" {
			missing = append(missing, name)
		}
	}
	return found, missing
}

func findIn(dirs []string, name string) string {
	for _, dir := range dirs {
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		if _, err := exec.LookPath(path); err == nil {
			return path
		}
	}
	return ""
}
