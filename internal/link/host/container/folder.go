package container

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// dataLink leads to the current files of a volume. As under a kubelet, they all change in one step, so a key and its certificate always match.
const dataLink = "..data"

// Volume is a folder whose files follow those of the cluster.
type Volume struct {
	Path    string
	written Files
}

// Write replaces the files that it wrote before, unless they are the same.
func (v *Volume) Write(files Files) error {
	if v.written != nil && maps.Equal(files, v.written) {
		return nil
	}
	if err := os.MkdirAll(v.Path, 0o700); err != nil {
		return err
	}
	version, err := os.MkdirTemp(v.Path, "..version-")
	if err != nil {
		return err
	}
	for name, file := range files {
		if err := writeFile(version, name, file); err != nil {
			return errors.Join(err, os.RemoveAll(version))
		}
	}
	current := filepath.Join(v.Path, dataLink)
	previous, _ := os.Readlink(current) // there is none at first
	if err := replaceLink(filepath.Base(version), current); err != nil {
		return err
	}
	var errs []error
	before, after := topNames(v.written), topNames(files)
	for name := range after.Difference(before) {
		errs = append(errs, replaceLink(filepath.Join(dataLink, name), filepath.Join(v.Path, name)))
	}
	for name := range before.Difference(after) {
		errs = append(errs, os.Remove(filepath.Join(v.Path, name)))
	}
	if previous != "" {
		errs = append(errs, os.RemoveAll(filepath.Join(v.Path, previous)))
	}
	v.written = files
	return errors.Join(errs...)
}

func writeFile(folder, name string, file File) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("the path %q leads out of its volume", name)
	}
	name = filepath.Join(folder, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return os.WriteFile(name, []byte(file.Data), file.Mode)
}

func topNames(files Files) sets.Set[string] {
	names := sets.New[string]()
	for name := range files {
		top, _, _ := strings.Cut(path.Clean(name), "/")
		names.Insert(top)
	}
	return names
}

func replaceLink(target, link string) error {
	draft := filepath.Join(filepath.Dir(link), "..draft")
	if err := os.Symlink(target, draft); err != nil {
		return err
	}
	return os.Rename(draft, link)
}

// Mount is a volume, or a part of one, at a path of the container.
type Mount struct {
	// Path is absolute and clean.
	Path string
	// Volume is the folder of the whole volume.
	Volume, SubPath string
}

// LayOut makes root anew, with a link for each mount. A mount inside another comes second.
func LayOut(root string, mounts []Mount) error {
	if err := os.RemoveAll(root); err != nil {
		return err
	}
	for _, mount := range slices.SortedFunc(slices.Values(mounts), func(a, b Mount) int { return strings.Compare(a.Path, b.Path) }) {
		if err := mount.link(root); err != nil {
			return fmt.Errorf("mounting %s: %w", mount.Path, err)
		}
	}
	return nil
}

func (m Mount) link(root string) error {
	if m.SubPath != "" && !filepath.IsLocal(m.SubPath) {
		return fmt.Errorf("its subPath %q leads out of the volume", m.SubPath)
	}
	target, link := filepath.Join(m.Volume, m.SubPath), filepath.Join(root, m.Path)
	// A kubelet, too, makes a folder of a subPath that does not exist.
	if _, err := os.Stat(target); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(target, 0o700); err != nil {
			return err
		}
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.RemoveAll(link)); err != nil {
		return err
	}
	return os.Symlink(target, link)
}
