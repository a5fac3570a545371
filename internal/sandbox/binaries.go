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
	"strings"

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

// Binaries maps each control plane binary to its path, and fetches the pinned ones if the machine lacks any.
// A folder that the user named is the only place searched, so that a typo cannot pick another version.
func Binaries(ctx context.Context, binDir string, progress io.Writer) (map[string]string, error) {
	binDir = cmp.Or(binDir, os.Getenv(BinDirEnv))
	if binDir == "" {
		if found, missing := findAll(searchPath()); len(missing) == 0 {
			return found, nil
		}
		var err error
		binDir, err = fetchBinaries(ctx, cmp.Or(progress, io.Discard))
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

// fetchBinaries returns a folder in the user's cache. Each version has its own, so that two releases of crdlink do not undo each other's work.
func fetchBinaries(ctx context.Context, progress io.Writer) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	pins := tools.ControlPlane(runtime.GOOS, runtime.GOARCH)
	dir := filepath.Join(cache, "crdlink", "kubernetes-"+pins[0].Version)
	return dir, tools.Install(ctx, dir, pins, cmp.Or(tools.Source(os.Getenv(sourceEnv)), tools.Auto), progress)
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
