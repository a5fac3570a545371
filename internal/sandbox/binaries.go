package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// BinDirEnv names the variable that stands in for an empty Options.BinDir.
const BinDirEnv = "CRDLINK_SANDBOX_BIN_DIR"

const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
)

// findBinaries maps each control plane binary to its path. A folder that the
// user named is the only place searched, so that a typo cannot pick another version.
func findBinaries(binDir string) (map[string]string, error) {
	dirs := []string{cmp.Or(binDir, os.Getenv(BinDirEnv))}
	searched := dirs[0]
	if searched == "" {
		dirs = nearExecutable()
		searched = strings.Join(dirs, ", ") + " or on PATH"
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			if filepath.IsAbs(dir) {
				dirs = append(dirs, dir)
			}
		}
	}

	found := map[string]string{}
	var missing []string
	for _, name := range []string{apiServer, controllerManager, scheduler} {
		if found[name] = findIn(dirs, name); found[name] == "" {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("no executable %s in %s: run `make tools` in the crdlink checkout, or name the control plane's folder with --bin-dir or $%s",
			strings.Join(missing, ", "), searched, BinDirEnv)
	}
	return found, nil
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
