package testenv

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// ExampleDir is the folder of the example operator, in the checkout.
const ExampleDir = "examples/site-operator"

// CopyExample makes dir a module of its own with the example operator, and without its Tiltfile. It builds with no network.
func CopyExample(dir string) error {
	example := filepath.Join(Root(), ExampleDir)
	for _, folder := range []string{"api", "cmd", "config", "internal", "server"} {
		if err := os.CopyFS(filepath.Join(dir, folder), os.DirFS(filepath.Join(example, folder))); err != nil {
			return err
		}
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := fs.ReadFile(os.DirFS(Root()), name)
		if err != nil {
			return err
		}
		const module = "module github.com/crdlink/crdlink"
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.Replace(string(text), module, module+"/"+ExampleDir, 1)), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// GoEnv returns the variables with which Go, in another home folder, builds from this one's caches.
var GoEnv = sync.OnceValues(func() ([]string, error) {
	caches, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	build, modules, _ := strings.Cut(strings.TrimSpace(string(caches)), "\n")
	return []string{"GOCACHE=" + build, "GOMODCACHE=" + modules, "CGO_ENABLED=0", "GOPROXY=off", "GOFLAGS=-buildvcs=false"}, err
})
