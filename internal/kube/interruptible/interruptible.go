// Package interruptible lets Ctrl-C end a wait that cannot be cancelled, such as a read from a terminal or a FIFO.
package interruptible

import "context"

// Run returns the result of work, or ctx's error as soon as ctx ends. The work is then left to end with the process,
// and the caller must not touch what it writes.
func Run(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		// Ctrl-C also ends the command that writes to a pipe, and half of its output is not bad input.
		if ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return ctx.Err()
}
