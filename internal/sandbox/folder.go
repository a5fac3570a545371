package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	tempPrefix = "crdlink-sandbox-"
	// lockFile is locked while the folder's sandbox lives. Its name carries the format version.
	lockFile = "sandbox.v1.lock"
)

// folder is where one sandbox keeps everything.
type folder struct {
	path string
	lock *os.File
}

// newFolder creates path, or a temporary folder if path is empty.
func newFolder(path string) (*folder, error) {
	var err error
	if path == "" {
		sweep(os.TempDir())
		path, err = os.MkdirTemp("", tempPrefix)
	} else {
		err = os.Mkdir(path, 0o700)
	}
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fmt.Errorf("creating the sandbox's folder: %w", err)
	}

	// The file gets its name only once it is locked, so that no sweep sees it unlocked.
	lock, err := os.CreateTemp(path, "")
	if err == nil {
		err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
	}
	if err == nil {
		err = os.Rename(lock.Name(), filepath.Join(path, lockFile))
	}
	f := &folder{path: path, lock: lock}
	if err != nil {
		_ = f.remove()
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return f, nil
}

func (f *folder) remove() error {
	return errors.Join(os.RemoveAll(f.path), f.lock.Close())
}

// sweep removes the folders of sandboxes that died together with their guard,
// as in a power cut. Anything that it cannot prove to be one is left alone.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), tempPrefix) {
			continue
		}
		if info, err := entry.Info(); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		lock, err := os.Open(filepath.Join(path, lockFile))
		if err != nil {
			continue
		}
		if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			_ = os.RemoveAll(path)
		}
		_ = lock.Close()
	}
}
