package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

func TestInstallThatLacksTheHelperSaysWhatToDo(t *testing.T) {
	n := newNewcomer(t)
	require.NoError(t, os.CopyFS(n.path("copy", "extensions"), os.DirFS(filepath.Join(testenv.Root(), "extensions"))))
	n.write("bin/crdlink", "#!/bin/sh\necho crdlink version 0.0.1\n")
	build := func() string {
		output, err := n.try("sh", "copy/extensions/crdlink/program.sh", "build", "crdlink")
		assert.Error(t, err)
		return output
	}
	assert.Regexp(t, "Not using .*/bin/crdlink, which is not version .*\n.*Unpack the archive for", build())

	n.installGo()
	n.write("copy/go.mod", "not a module\n")
	assert.Regexp(t, "(?s)go.mod:1: .*Go could not build crdlink", build())
}

func TestInstalledSandboxFetchesItsControlPlaneOnce(t *testing.T) {
	n := newNewcomer(t)
	n.run("cp", testenv.Binary(t, "crdlink-sandbox"), "bin")

	n.write("offline", "")
	output, err := n.try("crdlink-sandbox", "run", "--", "true")
	assert.Error(t, err)
	assert.Regexp(t, "(?s)stand-in: no network.*could not be fetched: micromamba .*check the network.*--bin-dir", output)

	require.NoError(t, os.Remove(n.path("offline")))
	t.Cleanup(func() { n.run("crdlink-sandbox", "down") })
	assert.Regexp(t, "(?s)^Installing into "+regexp.QuoteMeta(n.home)+".*Installed kube-scheduler .*is ready", n.run("crdlink-sandbox", "up"))

	n.write("offline", "")
	assert.Regexp(t, "^crdlink-sandbox: the cluster is ready .*\nok$", n.run("crdlink-sandbox", "run", "--", "kubectl", "get", "--raw=/readyz"))
}
