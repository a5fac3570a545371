package background

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/crdlink/crdlink/internal/sandbox"
)

// Files in a named sandbox's folder.
const (
	formatFile = "format"
	// ownerFile is locked by the serving process, so the kernel knows which one that is. That takes an fcntl lock:
	// flock's kind does not tell its holder, and would not see the lock of a sandbox that an earlier release started.
	ownerFile = "owner.lock"
	// kubeconfigLink exists only once the cluster is ready.
	kubeconfigLink = "kubeconfig"
	// errorLog is the serving process's standard error: empty unless it failed.
	errorLog = "error.log"

	format = "crdlink-sandbox 1"
)

func homeDir() (string, error) {
	if home := os.Getenv(HomeEnv); home != "" {
		return filepath.Abs(home)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a folder for sandboxes (set $%s): %w", HomeEnv, err)
	}
	return filepath.Abs(filepath.Join(cache, "crdlink", "sandboxes"))
}

func (s Sandbox) path(file string) string {
	return filepath.Join(s.dir, file)
}

// clusterDir is the folder of the cluster that a process serves.
func (s Sandbox) clusterDir(pid int) string {
	return s.path("cluster-" + strconv.Itoa(pid))
}

// lockFolder creates the folder if need be, and makes Up and Down take turns on it.
func (s Sandbox) lockFolder(ctx context.Context) (*flock.Flock, error) {
	for {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return nil, fmt.Errorf("creating the folder of sandbox %q (set $%s to keep it elsewhere): %w", s.name, HomeEnv, err)
		}
		lock := flock.New(s.dir, flock.SetFlag(os.O_RDONLY)) // a folder cannot be opened with O_CREATE
		locked, err := lock.TryLock()
		if locked && stillAt(lock, s.dir) {
			return lock, nil
		}
		_ = lock.Close()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("locking %s: %w", s.dir, err)
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
}

// stillAt is false if the lock's last holder removed the folder.
func stillAt(lock *flock.Flock, path string) bool {
	opened, err := lock.Stat()
	if err != nil {
		return false
	}
	current, err := os.Stat(path)
	return err == nil && os.SameFile(opened, current)
}

// pause spaces out tries at a lock, since a blocked call could not be interrupted.
func pause(ctx context.Context) error {
	select {
	case <-time.After(20 * time.Millisecond):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// checkFormat refuses a folder whose contents we may not read or remove.
func (s Sandbox) checkFormat() error {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return nil
	}
	found, err := os.ReadFile(s.path(formatFile))
	if err != nil {
		return fmt.Errorf("%s is not a sandbox's folder, so it is left alone; choose another --name: %w", s.dir, err)
	}
	if got := strings.TrimSpace(string(found)); got != format {
		return fmt.Errorf("%s has format %.40q, and this version knows only %q: use the crdlink-sandbox that made it, or choose another --name", s.dir, got, format)
	}
	return nil
}

// reset leaves a checked folder holding nothing but its format.
func (s Sandbox) reset() error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return os.WriteFile(s.path(formatFile), []byte(format+"\n"), 0o600)
	}
	for _, entry := range entries {
		if entry.Name() != formatFile {
			if err := sandbox.RemoveFolder(s.path(entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// owner returns the pid of the serving process, or 0 if there is none. It comes
// from the kernel's table of locks: a pid kept in a file could have been recycled.
func (s Sandbox) owner() (int, error) {
	f, err := os.Open(s.path(ownerFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer f.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(f.Fd(), syscall.F_GETLK, &lock); err != nil {
		return 0, fmt.Errorf("asking who holds %s: %w", f.Name(), err)
	}
	if lock.Type == syscall.F_UNLCK {
		return 0, nil
	}
	if lock.Pid <= 0 {
		return 0, fmt.Errorf("sandbox %q runs in another container or on another machine: use it from there", s.name)
	}
	return int(lock.Pid), nil
}

// becomeOwner takes the lock until this process ends.
func (s Sandbox) becomeOwner() error {
	fd, err := syscall.Open(s.path(ownerFile), syscall.O_RDWR|syscall.O_CREAT|syscall.O_CLOEXEC, 0o600)
	if err == nil {
		err = syscall.FcntlFlock(uintptr(fd), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK})
	}
	if err != nil {
		return fmt.Errorf("locking %s: %w", s.path(ownerFile), err)
	}
	return nil
}
