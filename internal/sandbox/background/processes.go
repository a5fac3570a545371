package background

import (
	"fmt"
	"strings"

	"github.com/crdlink/crdlink/internal/sandbox"
)

// process is an entry of the process table.
type process struct {
	parent int
	// command is its arguments, joined by spaces.
	command string
}

// guardedServer returns the pid of a serving process, or 0 if there is none. It reads no file of the sandbox, so it works when
// those were removed or moved. A guard names its cluster's folder, and that names the guard's parent: no other process fits both.
func (s Sandbox) guardedServer() (int, error) {
	processes, err := ownProcesses()
	if err != nil {
		return 0, fmt.Errorf("looking for the processes of sandbox %q: %w", s.name, err)
	}
	for _, p := range processes {
		if strings.HasSuffix(p.command, " "+sandbox.GuardName+" "+s.clusterDir(p.parent)) {
			return p.parent, nil
		}
	}
	return 0, nil
}
