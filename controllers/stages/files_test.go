package stages_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestFileReplacesBuiltinStages(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Sandbox(t, sandbox.Options{StageFiles: []string{"testdata/slow-pods.yaml"}}))
	w.pod("web", "", "")
	w.apply(jobWithInitContainer)
	w.apply("{apiVersion: v1, kind: Pod, metadata: {name: odd}, spec: {containers: [{name: '123', image: app}]}}")

	pod := w.awaitCondition(pods, "web", "Ready", "True")
	assert.Regexp(t, `^10\.0\.0\.[123]$`, objects.String(pod.Object, "status", "podIP"))
	assert.NotEmpty(t, objects.String(objects.List(pod.Object, "status", "containerStatuses")[0], "containerID"))
	assert.Len(t, strings.Split(strings.TrimSpace(w.kubectl("logs", "web")), "\n"), 2)
	pulling := w.awaitEvent("web", "Pulling")
	assert.Equal(t, "Pulling {{ the image }}", pulling.Message)
	assert.Equal(t, "kwok_controller", pulling.Source.Component)
	w.awaitCondition(jobs, "migrate", "Complete", "True")
	assert.Regexp(t, `^Stage "pull": spec.next.statusTemplate: .*name:123.*to string`, w.awaitEvent("odd", "StageFailed").Message)

	require.NoError(t, w.cluster.RestartAPIServer(t.Context()))
	w.pod("after-restart", "", "")
	w.awaitCondition(pods, "after-restart", "Ready", "True")
}

func TestSevenStageProfile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Sandbox(t, sandbox.Options{StageFiles: []string{
		testenv.Shared(t, "stages/seven-stages.yaml"),
		testenv.Shared(t, "stages/kwok/node/fast/node-initialize.yaml"),
		testenv.Shared(t, "stages/kwok/node/heartbeat-with-lease"),
	}}))
	w.pod("web", "finalizers: [kwok.x-k8s.io/fake]", "terminationGracePeriodSeconds: 2")
	w.apply(jobWithInitContainer)
	w.awaitField(nodes, "node-0", "kwok-0.8.0", "status", "nodeInfo", "kubeletVersion")

	w.awaitCondition(pods, "web", "Ready", "True")
	prefix := "[simulated] pod " + w.namespace + "/web: container main "
	assert.Equal(t, prefix+"is waiting (ContainerCreating)\n"+prefix+"is running app:1 and is ready\n", w.kubectl("logs", "web"))
	w.delete(pods, "web")
	w.awaitGone(pods, "web")

	w.awaitCondition(jobs, "migrate", "Complete", "True")
	assert.Contains(t, w.kubectl("logs", "job/migrate", "-c", "prepare"), "container prepare exited with code 0")
}
