package sandbox

import (
	"net/netip"
	"runtime"
	"syscall"
)

const loopback = "127.0.0.1"

// reservePort picks a free loopback port for another process to listen on.
//
// On Linux a socket stays bound to it, without listening, until release. The
// kernel then offers the port to nobody else, even while the API server
// restarts, yet lets a Go server that asks for it by number have it. macOS
// refuses that second bind; there the port is let go at once, which is safe
// enough because macOS hands out ports in sequence.
func reservePort() (port int, release func() error, err error) {
	// The lock keeps the socket from leaking into a child before it is marked.
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return 0, nil, err
	}
	release = func() error { return syscall.Close(fd) }

	port, err = bindShared(fd)
	if err != nil {
		_ = release()
		return 0, nil, err
	}
	if runtime.GOOS != "linux" {
		return port, func() error { return nil }, release()
	}
	return port, release, nil
}

func bindShared(fd int) (port int, err error) {
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, err
	}
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: netip.MustParseAddr(loopback).As4()}); err != nil {
		return 0, err
	}
	addr, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return addr.(*syscall.SockaddrInet4).Port, nil
}
