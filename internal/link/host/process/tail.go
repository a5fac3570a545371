package process

import (
	"slices"
	"strings"
	"sync"
)

const (
	tailLines = 8
	tailWidth = 400
)

// Tail keeps the lines that are likeliest to say why a command has failed. It is safe for concurrent use.
type Tail struct {
	mu    sync.Mutex
	lines []string
}

// Add takes the next line. A Go program names the cause of a crash above its stack, so the lines after that are dropped instead.
func (t *Tail) Add(line string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(line) > tailWidth {
		line = strings.ToValidUTF8(line[:tailWidth], "") + "…"
	}
	switch {
	case strings.TrimSpace(line) == "":
	case startsStack(line):
		t.lines = []string{line}
	case len(t.lines) < tailLines:
		t.lines = append(t.lines, line)
	case !startsStack(t.lines[0]):
		t.lines = append(slices.Delete(t.lines, 0, 1), line)
	}
}

func startsStack(line string) bool {
	return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
}

// String ends a message about the failure.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.lines) == 0 {
		return "it printed nothing"
	}
	return "its last output:\n    " + strings.Join(t.lines, "\n    ")
}
