package main

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATakenPortIsPassedOver(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	taken := listener.Addr().(*net.TCPAddr).Port

	other, err := pick(taken)
	require.NoError(t, err)
	require.NotEqual(t, taken, other)

	again, err := pick(other)
	require.NoError(t, err)
	require.Equal(t, other, again, "a free port is kept")
}
