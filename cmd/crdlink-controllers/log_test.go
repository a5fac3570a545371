package main

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARequestCutShortByAStopIsNoError(t *testing.T) {
	var out strings.Builder
	log, err := logOptions{"text", "info"}.newLogger(&out)
	require.NoError(t, err)
	log = log.WithValues("runner", "r")
	log.Error(context.Canceled, "stopped")
	errorsOnly(log).Error(context.Canceled, "stopped")
	assert.Empty(t, out.String())

	log.Error(io.ErrUnexpectedEOF, "broken")
	assert.Contains(t, out.String(), "ERROR broken")
}
