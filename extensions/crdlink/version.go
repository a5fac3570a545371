// Package crdlink gives the helper the version of the Tilt extension that it is built beside.
package crdlink

import (
	_ "embed"
	"strings"
)

//go:embed VERSION
var version string

// Version returns the version that the extension and its helper share.
func Version() string { return strings.TrimSpace(version) }
