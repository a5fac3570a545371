package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/config/crd"
	"github.com/crdlink/crdlink/internal/testenv"
)

// Not parallel: any other controller on the cluster would write its own verdict on the Stage.
func TestOnlyFilesReadTheEnvironmentWithoutTheFlag(t *testing.T) {
	const stageKind = "kwok.x-k8s.io/v1alpha1/Stage"
	w := testenv.NewWorld(t, shared.Cluster(t))
	stage := func(name string) string {
		return w.Expand(fmt.Sprintf(`{apiVersion: kwok.x-k8s.io/v1alpha1, kind: Stage, metadata: {name: NAMESPACE-%[1]s}, spec: {
  resourceRef: {kind: ConfigMap}, selector: {matchLabels: {%[1]s: NAMESPACE}}, next: {patches: [{root: data, template: 'value: {{ env "HOME" }}'}]}}}`, name))
	}
	configMap := func(name string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s, labels: {%[1]s: NAMESPACE}}}", name)
	}
	hasValue := func(object *unstructured.Unstructured) bool {
		return strings.Contains(field(object, "data", "value"), t.Name()[:20]) // HOME is a folder of the test's
	}
	w.Apply(string(crd.Stages), stage("object"), configMap("object"), configMap("file"))
	t.Cleanup(func() { w.Delete(stageKind, "NAMESPACE-object") })

	p := playOwnNodes(t, w, "--stages="+writeFile(t, stage("file")))
	refused := w.Await(stageKind, "NAMESPACE-object", testenv.HasCondition("Stalled", "True"))
	assert.Contains(t, fmt.Sprint(refused.Object["status"]), "--allow-stage-host-functions")
	w.Await("ConfigMap", "file", hasValue)
	p.Stop()
	assert.False(t, hasValue(w.Get("ConfigMap", "object")))

	playOwnNodes(t, w, "--allow-stage-host-functions")
	w.Await("ConfigMap", "object", hasValue)
}
