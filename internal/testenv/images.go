package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/sandbox/registry"
)

// Program is a file of this machine, at a path in an image.
func Program(t testing.TB, source, target string) registry.File {
	data, err := os.ReadFile(source)
	require.NoError(t, err)
	return registry.File{Name: strings.TrimPrefix(target, "/"), Mode: 0o755, Data: data}
}

// Script is a shell script in an image.
func Script(path, body string) registry.File {
	return registry.File{Name: strings.TrimPrefix(path, "/"), Mode: 0o755, Data: []byte("#!/bin/sh\n" + body + "\n")}
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// Image returns one that runs as a user other than root. Besides files, it has a /tmp, and this machine's shell with a few of its programs.
func Image(t testing.TB, entrypoint []string, files ...registry.File) v1.Image {
	libraries := sets.New[string]()
	for _, name := range []string{"sh", "cat", "cp", "rm", "sleep", "tar"} {
		path, err := exec.LookPath(name)
		require.NoError(t, err)
		files = append(files, Program(t, path, filepath.Join("/bin", name)))
		needed, _ := exec.Command("ldd", path).Output() // a static program needs none
		for _, match := range libraryPath.FindAllStringSubmatch(string(needed), -1) {
			libraries.Insert(match[1])
		}
	}
	for _, library := range sets.List(libraries) {
		files = append(files, Program(t, library, library))
	}
	files = append(files, registry.File{Name: "tmp/", Mode: 0o1777})
	image, err := registry.Image(v1.Config{Entrypoint: entrypoint, User: "65532:65532", Env: []string{"PATH=/usr/local/bin:/bin"}}, files...)
	require.NoError(t, err)
	return image
}

// Push puts an image in the sandbox's registry, and returns its whole name.
func (s *RealSandbox) Push(name string, image v1.Image) string {
	require.NoError(s.t, registry.Push(s.t.Context(), s.Registry+"/"+name, image))
	return s.Registry + "/" + name
}
