package tilt

import (
	"encoding/binary"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// readProcess parses the count of arguments, the program's path with padding, the arguments, and the variables up to an empty one.
func readProcess(pid int) (Process, error) {
	raw, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil {
		return Process{}, err
	}
	_, block, _ := strings.Cut(string(raw[4:]), "\x00")
	block = strings.TrimLeft(block, "\x00")
	for range binary.NativeEndian.Uint32(raw) {
		_, block, _ = strings.Cut(block, "\x00")
	}
	block, _, _ = strings.Cut(block, "\x00\x00")
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Process{}, err
	}
	// The kernel tells a process's folder only through libproc, which needs cgo.
	fields, err := exec.Command("/usr/sbin/lsof", "-a", "-d", "cwd", "-Fn", "-p", strconv.Itoa(pid)).Output()
	_, dir, _ := strings.Cut(string(fields), "\nn")
	return Process{variablesIn(block), strings.TrimSuffix(dir, "\n"), time.Unix(info.Proc.P_starttime.Unix())}, err
}
