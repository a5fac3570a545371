//go:build !linux

package node

import "syscall"

// CheckHost refuses any other system before these are needed.
const userNamespace, allNamespaces = 0, 0

func inNamespaces(uintptr) *syscall.SysProcAttr { return nil }
