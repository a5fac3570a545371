package background

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ownProcesses lists this user's processes. It reads /proc, since slim images have no ps.
func ownProcesses() ([]process, error) {
	dirs, err := filepath.Glob("/proc/[0-9]*")
	if err != nil {
		return nil, err
	}
	var processes []process
	for _, dir := range dirs {
		if p, ok := readOwnProcess(dir); ok {
			processes = append(processes, p)
		}
	}
	return processes, nil
}

// readOwnProcess is false for another user's process, and for one that has ended meanwhile.
func readOwnProcess(dir string) (process, bool) {
	info, err := os.Stat(dir)
	if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return process{}, false
	}
	arguments, err := os.ReadFile(filepath.Join(dir, "cmdline"))
	if err != nil {
		return process{}, false
	}
	stat, err := os.ReadFile(filepath.Join(dir, "stat"))
	if err != nil {
		return process{}, false
	}
	p := process{command: strings.ReplaceAll(strings.TrimSuffix(string(arguments), "\x00"), "\x00", " ")}
	// The state and the parent follow the program's name, which is in brackets and may hold any character.
	var state string
	_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &p.parent)
	return p, err == nil
}
