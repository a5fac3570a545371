package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/link/teardown"
)

// ErrReported marks a failure that the output has told already.
var ErrReported = errors.New("see the output")

var (
	errStatusFailed   = fmt.Errorf("%w: %w", row.ErrFailed, ErrReported)
	errStatusNotReady = fmt.Errorf("%w: %w", row.ErrTimeout, ErrReported)
	errInterrupted    = errors.New("interrupted")
)

type badInput struct{ error }

// BadInput marks err as a mistake in the flags or the files.
func BadInput(err error) error { return badInput{err} }

// ExitCode returns the documented exit status for the result of a command.
func ExitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.As(err, new(badInput)):
		return 2
	case errors.Is(err, row.ErrTimeout), errors.Is(err, teardown.ErrStuck):
		return 3
	case errors.Is(err, errInterrupted), errors.Is(err, context.Canceled):
		return 130
	}
	return 1
}
