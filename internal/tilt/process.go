package tilt

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// Process is how the Tilt that runs this command was started. That differs from what the command inherits:
// Tilt adds variables, a Tiltfile may have changed others, and local() runs in the Tiltfile's folder.
type Process struct {
	Env     []string
	Dir     string
	started time.Time
}

// ParentProcess describes the Tilt that runs this command.
func ParentProcess() (Process, error) {
	p, err := readProcess(os.Getppid())
	if err != nil {
		return p, fmt.Errorf("reading the environment that Tilt was started with (crdlink must be Tilt's own child, and of the same user): %w", err)
	}
	return p, nil
}

func variablesIn(block string) []string {
	return slices.DeleteFunc(strings.Split(block, "\x00"), func(entry string) bool { return !strings.Contains(entry, "=") })
}

func (p Process) getenv(name string) string {
	for _, entry := range p.Env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}
