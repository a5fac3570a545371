//go:build !linux

package background

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// ownProcesses lists this user's processes.
func ownProcesses() ([]process, error) {
	output, err := exec.Command("/bin/ps", "-ww", "-x", "-U", strconv.Itoa(os.Getuid()), "-o", "ppid=", "-o", "args=").Output()
	if err != nil {
		return nil, fmt.Errorf("running ps: %w", err)
	}
	var processes []process
	for line := range strings.Lines(string(output)) {
		parent, command, _ := strings.Cut(strings.TrimSpace(line), " ")
		if pid, err := strconv.Atoi(parent); err == nil {
			processes = append(processes, process{parent: pid, command: command})
		}
	}
	return processes, nil
}
