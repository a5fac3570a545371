//go:build long

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/crdlink/crdlink/internal/testenv"
)

func TestAnAutoscalerScalesARoleUpFromAnAnnotationsUsage(t *testing.T) {
	p := newProjectAlone(t, "autoscaler")
	testenv.Binary(t, "crdlink-controllers")
	tilt := p.up()
	tilt.await("model", green)
	tilt.await("usage", green)
	assert.Len(t, p.List("Pod", ""), 1)

	p.Patch("Pod", "model-decode-0", `{"metadata": {"annotations": {"kwok.x-k8s.io/usage-cpu": "300m"}}}`)
	p.Await("Pod", "model-decode-2", testenv.HasCondition("Ready", "True"))

	p.write("usage.yaml", "{apiVersion: kwok.x-k8s.io/v1alpha1, kind: Logs, metadata: {name: web}, spec: {logs: [{logsFile: /var/log/web.log}]}}")
	tilt.AwaitOutput("usage │", "--allow-host-files")
	tilt.await("usage", red)
}
