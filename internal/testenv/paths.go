// Package testenv gives tests the real parts: a sandbox cluster, the pinned
// tools, this repository's binaries and optional outside data.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// root is found before any test can change the working directory.
var root = findRoot()

func findRoot() string {
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	return ""
}

// Root returns the repository's root folder.
func Root() string {
	if root == "" {
		panic("testenv: the test was started outside the repository; run it with `go test`")
	}
	return root
}

func toolsDir() string {
	return filepath.Join(Root(), ".tools", "bin")
}

// Tool returns the path of a pinned tool, such as "tilt" or "kubectl".
func Tool(t testing.TB, name string) string {
	t.Helper()
	SkipIfShort(t, "needs "+name)
	path, err := exec.LookPath(filepath.Join(toolsDir(), name))
	if err != nil {
		t.Fatalf("%s is not in %s: run `make tools`", name, toolsDir())
	}
	return path
}

// Shared returns the path of a file under ../shared/data, which is not part of
// the repository. It skips the test if the file is absent.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", "data", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs third-party data that is not part of the repository: %v", err)
	}
	return path
}
