//go:build !linux

package main

// hideEnvironment has nothing to do where there is no /proc.
func hideEnvironment() error { return nil }
