// Command publicnames adds the toolkit's new public names to names.txt, and never removes one.
// Its test fails if a name in that list is gone. Run `make build` first, since it asks the programs for their flags.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

func main() {
	root := flag.String("root", ".", "the `folder` of the source, with its programs built in bin/")
	list := flag.String("list", "hack/publicnames/names.txt", "the `file` to add to")
	flag.Parse()
	if err := addNames(*root, *list); err != nil {
		fmt.Fprintln(os.Stderr, "publicnames:", err)
		os.Exit(1)
	}
}

func addNames(root, list string) error {
	listed, err := readList(list)
	if err != nil {
		return err
	}
	current, err := publicNames(root)
	if err != nil {
		return err
	}
	text := strings.Join(sets.List(listed.Union(current)), "\n") + "\n"
	return os.WriteFile(list, []byte(text), 0o644)
}

func readList(path string) (sets.Set[string], error) {
	text, err := os.ReadFile(path)
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	return sets.New(lines...), err
}

// publicNames returns a line for each name that the source in root offers to users.
func publicNames(root string) (sets.Set[string], error) {
	names := sets.New[string]()
	for _, source := range []struct {
		pattern string
		read    func(path string) ([]string, error)
	}{
		{"extensions/*/Tiltfile", starlarkNames},
		{"cmd/*/main.go", programNames},
		{"config/crd/*_*.yaml", crdNames},
		{"apis/*/*/*.go", goNames},
	} {
		paths, _ := filepath.Glob(filepath.Join(root, source.pattern))
		if len(paths) == 0 {
			return nil, fmt.Errorf("%s has no %s; run this in the repository's root", root, source.pattern)
		}
		for _, path := range paths {
			found, err := source.read(path)
			if err != nil {
				return nil, fmt.Errorf("reading the names of %s: %w", path, err)
			}
			names.Insert(found...)
		}
	}
	return names, nil
}
