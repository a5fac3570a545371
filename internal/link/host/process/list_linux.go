package process

import (
	"os"
	"strconv"
)

func allProcesses() (pids []int) {
	entries, _ := os.ReadDir("/proc") // the guard is left to do without
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
