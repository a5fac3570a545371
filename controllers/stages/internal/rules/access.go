package rules

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Access is what a rule may reach on this machine.
type Access struct {
	// Trusted is for a rule from a file, which may reach anything.
	Trusted bool
	// Folders and Addresses are for an object, which anybody with rights in the cluster may have written.
	Folders, Addresses []string
}

// DeniedError is for a field that Access does not allow.
type DeniedError struct{ field, value, flag string }

func (e *DeniedError) Error() string {
	return fmt.Sprintf("%s: an object may not reach %q on the controller's machine; allow it with %s, or load the rule with --stages", e.field, e.value, e.flag)
}

// File is one that a rule may read. The zero value is none.
type File struct {
	Path string
	// root, if set, is the folder that no link may lead out of.
	root string
}

func absolute(path string) (string, error) {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	return filepath.Abs(path)
}

func (a Access) file(field, written string) (File, error) {
	if written == "" {
		return File{}, nil
	}
	path, err := absolute(written)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", field, err)
	}
	if a.Trusted {
		return File{Path: path}, nil
	}
	for _, folder := range a.Folders {
		root, err := absolute(folder)
		if within, _ := filepath.Rel(root, path); err == nil && filepath.IsLocal(within) {
			return File{Path: path, root: root}, nil
		}
	}
	return File{}, &DeniedError{field, written, "--allow-host-files DIR"}
}

func (a Access) checkAddress(field, address string) error {
	if a.Trusted || slices.Contains(a.Addresses, address) {
		return nil
	}
	return &DeniedError{field, address, "--allow-host-dial " + address}
}

// Open refuses all but a regular file: a pipe would block, and a device may never end.
func (f File) Open() (*os.File, error) {
	file, err := f.open(os.O_RDONLY | syscall.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", f.Path), file.Close())
	}
	return file, nil
}

func (f File) open(flags int) (*os.File, error) {
	if f.root == "" {
		return os.OpenFile(f.Path, flags, 0)
	}
	root, err := os.OpenRoot(f.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	within, _ := filepath.Rel(f.root, f.Path) // both are absolute
	return root.OpenFile(within, flags, 0)
}
