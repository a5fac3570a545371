package tilt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func readProcess(pid int) (Process, error) {
	folder := fmt.Sprint("/proc/", pid)
	block, blockErr := os.ReadFile(folder + "/environ")
	dir, dirErr := os.Readlink(folder + "/cwd")
	stat, statErr := os.ReadFile(folder + "/stat")
	var uptime unix.Timespec
	if err := errors.Join(blockErr, dirErr, statErr, unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime)); err != nil {
		return Process{}, err
	}
	// The twentieth field after the name is the start, in hundredths of a second since boot.
	afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	hundredths, err := strconv.ParseInt(afterName[19], 10, 64)
	age := time.Duration(uptime.Nano()) - time.Duration(hundredths)*10*time.Millisecond
	return Process{variablesIn(string(block)), dir, time.Now().Add(-age)}, err
}
