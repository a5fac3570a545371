package tilt

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Path returns that of a file which lasts as long as the session's folder.
func (s Session) Path(name string) string { return filepath.Join(s.Folder, name) }

// ProbePath is that of the pipe from which a row's probe reads.
func (s Session) ProbePath(row string) string { return s.Path("probe-" + ShortHash(row)) }

// RuntimePath returns a path for one of a row's local files. It is short, as that of a socket must be.
func (s Session) RuntimePath(row, extension string) (string, error) {
	return PrivatePath(ShortHash(fmt.Sprint(s.PID), s.Port, s.Project, row) + extension)
}

// PrivatePath returns a path in a temporary folder that only this user can read.
func PrivatePath(name string) (string, error) {
	base := os.TempDir()
	if len(base) > 60 {
		base = "/tmp"
	}
	dir := filepath.Join(base, fmt.Sprint("crdlink-", os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(stat.Uid) != os.Getuid() || info.Mode().Perm()&0o077 != 0 {
		return "", fmt.Errorf("%s is not a private folder of yours; remove it, or set TMPDIR", dir)
	}
	return filepath.Join(dir, name), nil
}

// ShortHash is short enough for a name or a label.
func ShortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}
