// Command dist builds the release archives and their checksums, for `make dist`. It runs in the repository's root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/extensions/crdlink"
)

var supported = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}

// hostPrograms are those that people or the extensions run. The others run only in images.
var hostPrograms = []string{"crdlink", "crdlink-controllers", "crdlink-sandbox", "fake-github", "static-pod-check"}

type release struct {
	dir      string
	trimPath bool
}

func main() {
	var r release
	flag.StringVar(&r.dir, "dir", "dist", "the folder for the archives")
	flag.BoolVar(&r.trimPath, "trimpath", true, "keep this machine's paths out of the programs; false shares the build cache of `make build`")
	flag.Parse()
	platforms := flag.Args()
	if len(platforms) == 0 {
		platforms = supported
	}
	if err := r.write(platforms); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func (r release) write(platforms []string) error {
	for _, platform := range platforms {
		if !slices.Contains(supported, platform) {
			return fmt.Errorf("there is no platform %q; choose from: %s", platform, strings.Join(supported, " "))
		}
	}
	// The checksums come last, so a folder that has them is complete.
	checksumsFile := filepath.Join(r.dir, "checksums.txt")
	if err := errors.Join(os.MkdirAll(r.dir, 0o755), os.RemoveAll(checksumsFile)); err != nil {
		return err
	}
	var checksums []byte
	for _, platform := range platforms {
		goos, goarch, _ := strings.Cut(platform, "/")
		name := fmt.Sprintf("crdlink-%s-%s-%s", crdlink.Version(), goos, goarch)
		fmt.Println("Building", filepath.Join(r.dir, name+suffix))
		sum, err := r.archive(name, goos, goarch)
		if err != nil {
			return fmt.Errorf("building for %s: %w", platform, err)
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sum, name+suffix)
	}
	return os.WriteFile(checksumsFile, checksums, 0o644)
}

func (r release) archive(name, goos, goarch string) (sum []byte, err error) {
	scratch, err := os.MkdirTemp("", "crdlink-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	build := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-trimpath=", r.trimPath), "-ldflags=-s -w", "-o", filepath.Join(scratch, "bin")+"/")
	for _, program := range hostPrograms {
		build.Args = append(build.Args, "./cmd/"+program)
	}
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	build.Stdout, build.Stderr = os.Stdout, os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}
	return pack(r.dir, name, []tree{
		{files: os.DirFS(scratch), roots: []string{"bin"}, mode: 0o755},
		{files: os.DirFS("."), roots: []string{"README.md", "CONTRIBUTING.md", "config", "docs", "extensions", "tilt_modules"}, mode: 0o644},
	})
}
