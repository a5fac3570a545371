package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCheckNamesAllThatAHostLacks(t *testing.T) {
	able := host{
		files:  fstest.MapFS{"usr/sbin/nft": {}, "bin/mount": {}},
		kernel: "6.8.0-45-generic", onPath: func(string) bool { return true }, opensTun: true,
	}
	assert.Empty(t, able.lacks(false))

	unable := host{
		files: fstest.MapFS{
			"proc/sys/user/max_user_namespaces":                     {Data: []byte("0\n")},
			"proc/sys/kernel/unprivileged_userns_clone":             {Data: []byte("0\n")},
			"proc/sys/kernel/apparmor_restrict_unprivileged_userns": {Data: []byte("1\n")},
		},
		kernel: "5.4.0", onPath: func(string) bool { return false }, idsErr: &lack{"no range", "sudo usermod"},
	}
	forAll := []string{"Linux 5.13", "max_user_namespaces=", "usermod", "install nftables", "install mount"}
	forUsers := []string{"userns_clone=1", "apparmor_restrict_unprivileged_userns=0", "install uidmap"}
	found := unable.lacks(false)
	for _, remedy := range append(append(forAll, forUsers...), "--offline") {
		assert.Contains(t, strings.Join(found, "\n"), remedy)
	}
	unable.isRoot = true
	assert.Len(t, unable.lacks(true), len(forAll))
}

func TestASubordinateRangeHasToBeWhole(t *testing.T) {
	file := filepath.Join(t.TempDir(), "subuid")
	require.NoError(t, os.WriteFile(file, []byte("# ranges\nother:100000:65536\ndev:200000:1000\ndev:300000:65536\r\nsmall:400000:10"), 0o600))
	found, err := subordinateRange(file, "dev")
	require.NoError(t, err)
	assert.Equal(t, [3]int{1, 300000, 65536}, found)
	_, err = subordinateRange(file, "small")
	assert.Error(t, err)
}

func TestTheFirstFormatOfALoaderOpens(t *testing.T) {
	dir := t.TempDir()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, nil, 0o600))
	_, err := OpenLoader(kubeconfig)
	require.ErrorIs(t, err, ErrNoNode)

	require.NoError(t, os.CopyFS(dir, fstest.MapFS{"node/loader.v1.json": {Data: []byte(`{"ctr":"/tools/ctr","registryPort":5000}`)}}))
	loader, err := OpenLoader(kubeconfig)
	require.NoError(t, err)
	assert.Equal(t, "/tools/ctr", loader.Ctr)
	assert.Equal(t, 5000, loader.RegistryPort)
}
