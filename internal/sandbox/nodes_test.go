package sandbox

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryNodeHasAddressesForAllItsPods(t *testing.T) {
	var previous netip.Prefix
	for i := range MaxNodes {
		node := newNode(i, 1)
		pods, err := netip.ParsePrefix(node.Spec.PodCIDR)
		require.NoError(t, err)
		require.Equal(t, pods.Masked(), pods)
		require.True(t, previous.Addr().Less(pods.Addr()) && !previous.Overlaps(pods), "%s follows %s", pods, previous)
		require.Greater(t, int64(1)<<(32-pods.Bits()), node.Status.Allocatable.Pods().Value())
		previous = pods
	}
}

func TestBadStageFileStartsNothing(t *testing.T) {
	file, dir := filepath.Join(t.TempDir(), "bad.yaml"), filepath.Join(t.TempDir(), "sandbox")
	require.NoError(t, os.WriteFile(file, []byte("{apiVersion: kwok.x-k8s.io/v1alpha1, kind: Stage, metadata: {name: s}, spec: {wait: 1}}"), 0o600))
	_, err := Start(t.Context(), Options{StageFiles: []string{file}, Dir: dir})
	assert.EqualError(t, err, file+`:1: Stage "s": unknown field "spec.wait"`)
	assert.NoDirExists(t, dir)
}
