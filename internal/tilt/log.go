package tilt

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/crdlink/crdlink/internal/kube/printable"
)

// LineWriter returns a function that prints one line at a time, with control characters as text.
func LineWriter(out io.Writer) func(string) {
	write := RawLineWriter(out)
	return func(line string) { write(printable.Text(line)) }
}

// RawLineWriter is for the output of the user's own commands, which may have colours.
func RawLineWriter(out io.Writer) func(string) {
	var mu sync.Mutex
	return func(line string) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = fmt.Fprintln(out, line)
	}
}

// IgnoreStop drops an error that only says that the process was told to stop.
func IgnoreStop(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// LastLines returns the end of a text.
func LastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(strings.Join(lines[max(0, len(lines)-count):], "\n"))
}
