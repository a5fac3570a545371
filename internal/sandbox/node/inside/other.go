//go:build !linux

package inside

import (
	"context"
	"errors"
	"io"
)

// Run needs Linux.
func Run(context.Context, io.Reader, io.Writer) error { return errors.ErrUnsupported }
