package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// documentMark finds a document that was given in place of a path. It may be a Secret, so no error repeats it.
var documentMark = regexp.MustCompile(`^\s*[{[].*:|:\s|"\s*:|\n`)

// ReadFrom reads the objects in r, and stops reading at the size limit.
func ReadFrom(name string, r io.Reader) ([]Object, error) {
	data, err := readBounded(name, r)
	if err != nil {
		return nil, err
	}
	return Read(name, data)
}

func readBounded(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return data, nil
}

// ReadPath reads a file, or the YAML and JSON files directly inside a folder, in order of name.
func ReadPath(path string) ([]Object, error) {
	info, err := os.Stat(path)
	if err != nil && documentMark.MatchString(path) {
		return nil, errors.New("a path looks like YAML or JSON, and names no file; save it to a file, pipe it to -f -, or in a Tiltfile wrap it in blob()")
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: no such file; check the path", path)
	}
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return readFile(path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		extension := strings.ToLower(filepath.Ext(entry.Name()))
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || !slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
			continue
		}
		if strings.TrimSuffix(entry.Name(), extension) != "kustomization" {
			names = append(names, entry.Name())
		} else if err := checkOnlyLists(path, entry.Name()); err != nil {
			return nil, err
		}
	}
	var objects []Object
	for _, name := range names {
		more, err := readFile(filepath.Join(path, name))
		if err != nil {
			return nil, err
		}
		objects = append(objects, more...)
	}
	return objects, nil
}

func readFile(path string) ([]Object, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return ReadFrom(path, file)
}
