package tilt

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

// readProcess parses the count of arguments, the program's path with padding, the arguments, and the variables up to an empty one.
func readProcess(pid int) (process, error) {
	raw, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil {
		return process{}, err
	}
	_, block, _ := strings.Cut(string(raw[4:]), "\x00")
	block = strings.TrimLeft(block, "\x00")
	for range binary.NativeEndian.Uint32(raw) {
		_, block, _ = strings.Cut(block, "\x00")
	}
	block, _, _ = strings.Cut(block, "\x00\x00")
	p := process{env: variablesIn(block)}
	p.dir = p.getenv("PWD") // the kernel tells a process's folder only through libproc
	return p, nil
}
