package node

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// checkPaths finds what would let a node start, and then none of its programs or pods.
func checkPaths(opts Options) error {
	const noExec = 8 // ST_NOEXEC
	var stat unix.Statfs_t
	if unix.Statfs(opts.Dir, &stat) == nil && stat.Flags&noExec != 0 {
		return fmt.Errorf("no program may run from %s, which is mounted noexec; set $TMPDIR, or for up $CRDLINK_SANDBOX_HOME, to another folder", opts.Dir)
	}
	if os.Getuid() != 0 {
		return nil
	}
	// Root's node runs as nobody in particular, and may not pass through others' folders as root does.
	programs, _ := filepath.Glob(filepath.Join(opts.Tools, "[a-z]*"))
	for _, program := range append(programs, opts.Program, opts.Tools) {
		if info, err := os.Stat(program); err == nil && info.Mode()&0o005 != 0o005 {
			return fmt.Errorf("the node does not run as root, and may not use %s; run chmod -R o+rX %s %s, or start it as an ordinary user", program, opts.Tools, opts.Program)
		}
	}
	for _, path := range []string{opts.Program, opts.Tools, opts.Dir} {
		for ; path != filepath.Dir(path); path = filepath.Dir(path) {
			if info, err := os.Stat(path); err == nil && isClosedToRoot(info) {
				return fmt.Errorf("the node does not run as root, and may not enter %s; start it as that folder's owner, or run chmod o+x on it", path)
			}
		}
	}
	return nil
}

func isClosedToRoot(info fs.FileInfo) bool {
	return info.Mode()&0o001 == 0 && info.Sys().(*syscall.Stat_t).Uid != 0
}
