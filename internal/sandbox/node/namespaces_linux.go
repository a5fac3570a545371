package node

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	userNamespace = unix.CLONE_NEWUSER
	allNamespaces = userNamespace | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
)

// inNamespaces makes every capability ambient, since a program that starts before its IDs are mapped would lose them.
func inNamespaces(namespaces uintptr) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Cloneflags: namespaces, Setpgid: true}
	for capability := range uintptr(unix.CAP_CHECKPOINT_RESTORE + 1) {
		attributes.AmbientCaps = append(attributes.AmbientCaps, capability)
	}
	return attributes
}
