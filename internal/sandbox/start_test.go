package sandbox_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	t.Parallel()
	tools := filepath.Dir(testenv.Tool(t, "kube-apiserver"))
	empty, foreign := t.TempDir(), t.TempDir()
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		require.NoError(t, os.WriteFile(filepath.Join(foreign, name), []byte("not a program"), 0o700))
	}

	for _, test := range []struct {
		name string
		opts sandbox.Options
		want []string
	}{
		{
			name: "missing binaries",
			opts: sandbox.Options{BinDir: empty},
			want: []string{"no executable kube-apiserver, kube-controller-manager, kube-scheduler in " + empty, "correct --bin-dir"},
		},
		{
			name: "binaries for another machine",
			opts: sandbox.Options{BinDir: foreign},
			want: []string{"starting kube-apiserver (is it built for this machine?)"},
		},
		{
			name: "an API server that exits",
			opts: sandbox.Options{BinDir: tools, APIServerFlags: []string{"--enable-admission-plugins=Nonesuch"}},
			want: []string{"kube-apiserver stopped unexpectedly (exit status 1). The end of its log:\n", "Nonesuch"},
		},
		{
			name: "a missing Stage file, found before the binaries are looked for",
			opts: sandbox.Options{BinDir: empty, StageFiles: []string{filepath.Join(empty, "stages.yaml")}},
			want: []string{"stages.yaml"},
		},
		{
			name: "too many nodes",
			opts: sandbox.Options{BinDir: tools, Nodes: sandbox.MaxNodes + 1},
			want: []string{"1001 nodes", "at most 1000"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.opts.Dir = filepath.Join(t.TempDir(), "sandbox")
			_, err := sandbox.Start(t.Context(), test.opts)
			for _, want := range test.want {
				assert.ErrorContains(t, err, want)
			}
			assert.NoDirExists(t, test.opts.Dir)
			assert.Empty(t, testenv.Processes(t, test.opts.Dir))
		})
	}

	t.Run("a cancelled start", func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "sandbox")
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			defer cancel()
			assert.Eventually(t, func() bool { return len(testenv.Processes(t, dir, "--etcd-servers")) > 0 }, waitLimit, pollInterval)
		}()
		_, err := sandbox.Start(ctx, sandbox.Options{BinDir: tools, Dir: dir})
		assert.ErrorIs(t, err, context.Canceled)
		assert.NoDirExists(t, dir)
		assert.Empty(t, testenv.Processes(t, dir))
	})

	t.Run("a folder that exists is refused and kept", func(t *testing.T) {
		_, err := sandbox.Start(t.Context(), sandbox.Options{BinDir: tools, Dir: foreign})
		assert.ErrorIs(t, err, os.ErrExist)
		assert.FileExists(t, filepath.Join(foreign, "kube-scheduler"))
	})
}
