package process

import "golang.org/x/sys/unix"

func allProcesses() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // the guard is left to do without
	for _, one := range all {
		if one.Proc.P_pid > 0 { // to getsid and kill, 0 means the caller
			pids = append(pids, int(one.Proc.P_pid))
		}
	}
	return pids
}
