package sandbox

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSweepRemovesOnlyAbandonedFolders(t *testing.T) {
	parent := t.TempDir()
	create := func(name string) *folder {
		f, err := newFolder(filepath.Join(parent, name))
		require.NoError(t, err)
		return f
	}
	live, abandoned, otherName := create(tempPrefix+"live"), create(tempPrefix+"abandoned"), create("notes")
	defer live.lock.Close()
	for _, f := range []*folder{abandoned, otherName} {
		require.NoError(t, f.lock.Close())
	}
	lookalike := filepath.Join(parent, tempPrefix+"notes")
	require.NoError(t, os.Mkdir(lookalike, 0o700))

	sweep(parent)

	assert.NoDirExists(t, abandoned.path)
	for _, kept := range []string{live.path, otherName.path, lookalike} {
		assert.DirExists(t, kept)
	}
}

func TestAReservedPortIsHeldBetweenListeners(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can hold a port for another process")
	}
	port, release, err := reservePort()
	require.NoError(t, err)
	defer func() { assert.NoError(t, release()) }()

	for range 2 {
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
		require.NoError(t, err)
		require.NoError(t, listener.Close())

		// The kernel picks free ports by the same rule that refuses this bind.
		fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		require.NoError(t, err)
		assert.ErrorIs(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}), syscall.EADDRINUSE)
		require.NoError(t, syscall.Close(fd))
	}
}

func TestWhereBinariesAreFound(t *testing.T) {
	install := func() string {
		dir := t.TempDir()
		for _, name := range []string{apiServer, controllerManager, scheduler} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o700))
		}
		return dir
	}
	option, env, path := install(), install(), install()
	t.Setenv("PATH", path)

	for _, test := range []struct{ name, option, env, want string }{
		{name: "the option comes first", option: option, env: env, want: option},
		{name: "then the variable", env: env, want: env},
		{name: "PATH comes last", want: path},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv(BinDirEnv, test.env)
			found, err := Binaries(t.Context(), test.option, nil)
			require.NoError(t, err)
			assert.Equal(t, filepath.Join(test.want, scheduler), found[scheduler])
		})
	}
	t.Run("a named folder has no fallback", func(t *testing.T) {
		require.NoError(t, os.Chmod(filepath.Join(option, scheduler), 0o600))
		_, err := Binaries(t.Context(), option, nil)
		assert.ErrorContains(t, err, "no executable kube-scheduler in "+option)
	})
}

func TestDescribeLog(t *testing.T) {
	describe := func(text string) string {
		path := filepath.Join(t.TempDir(), "log")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return describeLog(path)
	}
	assert.Equal(t, "Its log is empty.", describe("\n"))
	assert.Equal(t, "The end of its log:\n  one\n  two", describe("one\ntwo\n"))

	var long strings.Builder
	for i := range 10000 {
		fmt.Fprintln(&long, i)
	}
	assert.Regexp(t, `^The end of its log:\n  9985\n(?s:.*)\n  9999$`, describe(long.String()))
}
