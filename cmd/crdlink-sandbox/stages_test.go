package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

func TestTheFlagLetsAStageObjectReadTheEnvironment(t *testing.T) {
	u := newUser(t)
	require.NoError(t, os.WriteFile(u.path("stage.yaml"), []byte(`{apiVersion: kwok.x-k8s.io/v1alpha1, kind: Stage, metadata: {name: s},
  spec: {resourceRef: {kind: ConfigMap}, selector: {matchLabels: {a: b}}, next: {patches: [{root: data, template: 'home: {{ env "HOME" | quote }}'}]}}}`), 0o600))
	const script = `"$KUBECTL" apply -f stage.yaml && "$KUBECTL" wait stage/s --timeout=2m --for=jsonpath='{.status.observedGeneration}' && "$KUBECTL" get stage/s -o jsonpath='{..message}'`
	assert.Contains(t, u.run("run", "--", "sh", "-c", script).stdout, "--allow-stage-host-functions")
	assert.Contains(t, u.run("run", "--allow-stage-host-functions", "--", "sh", "-c", script).stdout, "in force")
}

func TestCtrlCEndsAWaitForStages(t *testing.T) {
	u := newUser(t)
	assert.Equal(t, 130, testenv.InterruptWhileReading(t, u.command("run", "--stages=-", "--", "true")))
	u.awaitNothingLeft()
}
