package main

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/crdlink/crdlink/internal/testenv"
)

func TestAStageFileWhoseAliasesExpandTooFarIsRefused(t *testing.T) {
	files := testenv.ExpandingAliases()
	files["in a ConfigMap"] = fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, data: {stages: %q}}", "# kind: Stage\n"+files["many documents"])
	for name, text := range files {
		cmd := exec.Command(testenv.Binary(t, "crdlink-controllers"), "--controllers=stages", "--manage-all-nodes", "--stages="+writeFile(t, text))
		cmd.Env = []string{"HOME=" + t.TempDir()}
		assert.Regexp(t, `:\d+: its aliases expand past the limit`, testenv.Start(t, testenv.UnderMemoryCap(t, cmd)).Fails().LastLines(1), name)
	}
}

func TestASecretAmongStagesIsNotQuoted(t *testing.T) {
	for _, rest := range []string{"stringData: {p:hunter2}", "  hunter2", "stringData: {p: *hunter2}", "metadata:\n  name: s\n    p:hunter2", "metadata: {labels: {hunter2: 1}}"} {
		output := launch(t, "--controllers=stages", "--stages="+writeFile(t, "apiVersion: v1\nkind: Secret\n"+rest)).Fails().Output()
		assert.Regexp(t, `:\d+: `, output)
		assert.NotContains(t, output, "hunter2")
	}
}

func TestCtrlCEndsAWaitForStages(t *testing.T) {
	cmd := exec.Command(testenv.Binary(t, "crdlink-controllers"), "--controllers=stages", "--manage-all-nodes", "--stages=-")
	cmd.Env = []string{"HOME=" + t.TempDir()}
	assert.Equal(t, 130, testenv.InterruptWhileReading(t, cmd))
}
