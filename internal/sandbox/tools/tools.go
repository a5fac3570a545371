// Package tools installs pinned executables into a folder, from conda-forge or
// from their makers' releases. It imports nothing of Kubernetes, so that it
// builds in moments on a fresh clone.
package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Source says where tools come from.
type Source string

// The sources. Auto is Conda on one of condaPlatforms with micromamba, mamba or conda on PATH, and Releases otherwise.
const (
	Auto     Source = "auto"
	Conda    Source = "conda"
	Releases Source = "releases"
)

// stateDir, inside the folder of tools, holds a NAME.version for each tool, the
// conda environments and unfinished files. Its name carries the format version.
const stateDir = ".state-v1"

// installer works in one folder, under its lock.
type installer struct {
	dir string
	// platform is as in linux/amd64.
	platform string
	progress io.Writer
	// idleTimeout is how long a server may send nothing.
	idleTimeout time.Duration
}

// Install puts the tools that dir lacks, or has in another version, into it. Each
// appears whole or not at all, and copies that are running are not disturbed.
// When nothing is lacking it runs nothing, fetches nothing and prints nothing.
func Install(ctx context.Context, dir string, tools []Tool, source Source, progress io.Writer) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	return installer{dir: dir, platform: runtime.GOOS + "/" + runtime.GOARCH, progress: progress, idleTimeout: time.Minute}.install(ctx, tools, source)
}

func (in installer) install(ctx context.Context, tools []Tool, source Source) error {
	if !slices.Contains([]Source{Auto, Conda, Releases}, source) {
		return fmt.Errorf("unknown source %q: use %s, %s or %s", source, Auto, Conda, Releases)
	}
	if len(in.lacking(tools)) == 0 {
		return nil
	}
	lock, err := in.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	// Whoever held the lock may have done our work.
	tools = in.lacking(tools)
	if len(tools) == 0 {
		return nil
	}

	fmt.Fprintf(in.progress, "Installing into %s, once\n", in.dir)
	in.tidy()
	defer in.tidy()
	if err := os.Mkdir(in.scratch(), 0o755); err != nil {
		return err
	}
	conda := findConda()
	switch {
	case source == Releases, source == Auto && (conda == "" || !slices.Contains(condaPlatforms, in.platform)):
		return in.fromReleases(ctx, tools)
	case conda == "":
		return errors.New("none of micromamba, mamba and conda is on PATH: install one, or use the source `releases`")
	}
	packaged := slices.DeleteFunc(slices.Clone(tools), func(tool Tool) bool { return tool.condaPackage == "" })
	if len(packaged) > 0 {
		if err := in.fromConda(ctx, conda, packaged); err != nil {
			return err
		}
	}
	if _, err := exec.LookPath("go"); err != nil {
		return in.fromReleases(ctx, in.lacking(tools))
	}
	return in.fromSource(ctx, in.lacking(tools))
}

// Lacks reports whether Install would have anything to do.
func Lacks(dir string, tools []Tool) bool { return len(installer{dir: dir}.lacking(tools)) > 0 }

func (in installer) state(name string) string {
	return filepath.Join(in.dir, stateDir, name)
}

func (in installer) scratch() string {
	return in.state("scratch")
}

func (in installer) lacking(tools []Tool) []Tool {
	return slices.DeleteFunc(slices.Clone(tools), func(tool Tool) bool {
		version, _ := os.ReadFile(in.state(tool.Name + ".version"))
		_, err := exec.LookPath(filepath.Join(in.dir, tool.Name))
		return err == nil && string(version) == tool.Version
	})
}

func (in installer) lock(ctx context.Context) (*flock.Flock, error) {
	if err := os.MkdirAll(in.state(""), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(in.state("lock"), flock.SetPermissions(0o666))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		fmt.Fprintf(in.progress, "Waiting for another installation into %s\n", in.dir)
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	return lock, nil
}

// place moves a finished file from scratch to its name. The version is dropped
// before and recorded after, so a kill in between costs only another install.
func (in installer) place(tool Tool, file string) error {
	record := in.state(tool.Name + ".version")
	if err := os.RemoveAll(record); err != nil {
		return err
	}
	if err := os.Rename(file, filepath.Join(in.dir, tool.Name)); err != nil {
		return err
	}
	fmt.Fprintf(in.progress, "Installed %s %s\n", tool.Name, tool.Version)
	return os.WriteFile(record, []byte(tool.Version), 0o644)
}

// tidy removes unfinished files, and conda environments that no tool links to.
func (in installer) tidy() {
	_ = os.RemoveAll(in.scratch())
	tools, err := os.ReadDir(in.dir)
	if err != nil {
		return
	}
	used := map[string]bool{}
	for _, tool := range tools {
		if target, err := os.Readlink(filepath.Join(in.dir, tool.Name())); err == nil {
			used[filepath.Base(filepath.Dir(filepath.Dir(target)))] = true
		}
	}
	entries, _ := os.ReadDir(in.state(""))
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && strings.HasPrefix(name, envPrefix) && !used[name] {
			_ = os.RemoveAll(in.state(name))
		}
	}
}
