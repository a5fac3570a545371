package main

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/sandbox"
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
	w.Apply(stageCRD(t), stage("object"), configMap("object"), configMap("file"))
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

func TestStagesFromAFileRunWithOnlyTheRightsOfKwoksChart(t *testing.T) {
	t.Parallel()
	w := testenv.NewWorld(t, testenv.Sandbox(t, sandbox.Options{Bare: true}))
	w.Apply(stageCRD(t), `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: kwok}, rules: [
		{apiGroups: [""], resources: [nodes, pods, nodes/status, pods/status, events], verbs: [get, list, watch, create, patch, delete]},
		{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: kwok}, roleRef: {kind: ClusterRole, name: kwok}, subjects: [{kind: User, name: kwok}]}`,
		`{apiVersion: v1, kind: Node, metadata: {name: fake}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {nodeName: fake, containers: [{name: main, image: app}]}}`)
	w.Await("CRD", "stages.kwok.x-k8s.io", testenv.HasCondition("Established", "True"))
	file := writeFile(t, `{apiVersion: kwok.x-k8s.io/v1alpha1, kind: Stage, metadata: {name: run}, spec: {resourceRef: {kind: Pod}, selector: {}, next: {statusTemplate: 'phase: Running'}}}
---
{apiVersion: kwok.x-k8s.io/v1alpha1, kind: Stage, metadata: {name: other}, spec: {resourceRef: {kind: ConfigMap}, selector: {}, next: {delete: true}}}`)
	p := testenv.Start(t, exec.Command(testenv.Binary(t, "crdlink-controllers"), "--controllers=stages", "--kubeconfig="+w.KubeconfigOf("kwok"),
		"--manage-all-nodes", "--node-lease-duration-seconds=40", "--enable-crds=Stage,Metric", "--stages="+file))

	w.Await("Pod", "web", func(pod *unstructured.Unstructured) bool { return field(pod, "status", "phase") == "Running" })
	w.Await("Node", "fake", testenv.HasCondition("Ready", "True"))
	for _, resource := range []string{"customresourcedefinitions.apiextensions.k8s.io", "configmaps"} {
		testenv.Until(t, "the right to "+resource+" is named", func() bool { return p.Printed("Going on without", resource+" is forbidden") })
		assert.Equal(t, 1, strings.Count(p.Output(), resource+" is forbidden"))
	}

	w.Apply(`{apiVersion: kwok.x-k8s.io/v1alpha1, kind: Stage, metadata: {name: object}, spec: {resourceRef: {kind: ConfigMap}}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: stages}, rules: [{apiGroups: [kwok.x-k8s.io], resources: ["*"], verbs: ["*"]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: stages}, roleRef: {kind: ClusterRole, name: stages}, subjects: [{kind: User, name: kwok}]}`)
	unplayed := w.Await("kwok.x-k8s.io/v1alpha1/Stage", "object", testenv.HasCondition("Ready", "False"))
	assert.Contains(t, fmt.Sprint(unplayed.Object["status"]), "may list and watch configmap")
}
