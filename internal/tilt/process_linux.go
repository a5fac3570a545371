package tilt

import (
	"fmt"
	"os"
)

func readProcess(pid int) (process, error) {
	block, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	if err != nil {
		return process{}, err
	}
	dir, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
	return process{variablesIn(string(block)), dir}, err
}
