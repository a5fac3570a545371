package main

import "golang.org/x/sys/unix"

// hideEnvironment keeps jobs, which run as the same user, from reading the token in /proc.
func hideEnvironment() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
