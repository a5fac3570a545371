//go:build long

package rolegroups_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestEverySampleComesUp(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testenv.Shared(t, "rolegroups"), "*.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	t.Parallel()
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			r := started(t)
			r.applyStrictly(read(t, file))
			r.until("there is a group", func() bool { return len(r.List(groupKind, "")) > 0 })
			for _, group := range r.List(groupKind, "") {
				r.awaitSettled(group.GetName())
			}
			for _, adapter := range r.List(adapterKind, "") {
				r.Await(adapterKind, adapter.GetName(), inPhase(rbg.Bound))
			}
		})
	}
}
