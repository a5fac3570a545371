package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/crdlink/crdlink/internal/sandbox/node"
)

const (
	tempPrefix = "crdlink-sandbox-"
	// lockFile is locked while the folder's sandbox lives. Its name carries the format version.
	lockFile = "sandbox.v1.lock"
)

// folder is where one sandbox keeps everything.
type folder struct {
	path string
	lock *flock.Flock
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
	lock := flock.New(filepath.Join(path, lockFile+".new"))
	err = lock.Lock()
	if err == nil {
		err = os.Rename(lock.Path(), filepath.Join(path, lockFile))
	}
	f := &folder{path: path, lock: lock}
	if err != nil {
		_ = f.remove()
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return f, nil
}

func (f *folder) remove() error {
	return errors.Join(RemoveFolder(f.path), f.lock.Close())
}

// RemoveFolder removes that of a sandbox which has ended, whoever its files belong to.
func RemoveFolder(path string) error {
	self, _ := os.Executable() // the error of a removal that needs it says enough
	return node.RemoveFolder(self, path)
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
		// Without O_CREATE, a folder that has no lock file cannot be locked, and stays.
		lock := flock.New(filepath.Join(path, lockFile), flock.SetFlag(os.O_RDONLY))
		if abandoned, _ := lock.TryLock(); abandoned {
			_ = RemoveFolder(path)
		}
		_ = lock.Close()
	}
}
