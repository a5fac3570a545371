package stages_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestKwokSetsRunLive(t *testing.T) {
	for _, set := range []string{"fast", "general"} {
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, testenv.Sandbox(t, sandbox.Options{StageFiles: []string{
				testenv.Shared(t, "stages/kwok/pod/"+set),
				testenv.Shared(t, "stages/kwok/node/fast"),
				testenv.Shared(t, "stages/kwok/node/heartbeat-with-lease"),
			}}))
			w.pod("web", "", "terminationGracePeriodSeconds: 2")
			w.apply(jobWithInitContainer)
			w.awaitField(nodes, "node-0", "kwok-0.8.0", "status", "nodeInfo", "kubeletVersion")
			assert.NotEmpty(t, objects.String(w.awaitCondition(pods, "web", "Ready", "True").Object, "status", "podIP"))
			w.delete(pods, "web")
			w.awaitGone(pods, "web")
			w.awaitCondition(jobs, "migrate", "Complete", "True")
		})
	}
}

func TestFilesAndClusterTogetherWithLogRules(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	log, config := filepath.Join(folder, "web.log"), filepath.Join(folder, "kwok.yaml")
	require.NoError(t, os.WriteFile(log, []byte("2020-01-01T00:00:00Z stdout F listening\n"), 0o600))
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `
apiVersion: kwok.x-k8s.io/v1alpha1
kind: ClusterLogs
metadata: {name: web}
spec: {selector: {matchNames: [web]}, logs: [{logsFile: %q}]}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: from-a-file}
spec:%s
  next: {patches: [{root: data, template: 'state: filed'}]}
`, log, `
  resourceRef: {kind: ConfigMap}
  selector: {matchExpressions: [{key: .data.state, operator: In, values: [new]}]}`), 0o600))
	w := newWorld(t, testenv.Sandbox(t, sandbox.Options{StageFiles: []string{config}}))
	w.stage("from-the-cluster", onConfigMaps("filed")+"\n  next: {patches: [{root: data, template: 'state: done'}]}")
	w.configMap("both", "state: new")
	w.awaitField(configMaps, "both", "done", "data", "state")

	for name, want := range map[string]string{"web": "listening\n", "other": "[simulated]"} {
		w.pod(name, "", "")
		w.awaitCondition(pods, name, "Ready", "True")
		assert.Contains(t, w.kubectl("logs", name), want)
	}
}

func TestCELPicksAPodAndItsFaultyDelayIsOnlyAWarning(t *testing.T) {
	w := sharedWorld(t)
	w.stage("evict", `
  resourceRef: {kind: Pod}
  selector:
    matchExpressions:
      - cel: {expression: "self.metadata.namespace == 'NAMESPACE' && self.status.phase == 'Running' && self.status.reason == ''"}
      - cel: {expression: "self.spec.containers.exists(c, c.resources.requests.memory > Quantity('1Mi'))"}
  weightFrom: {cel: {expression: "size(self.spec.containers)"}}
  delay: {durationMilliseconds: 3600000, durationFrom: {cel: {expression: "self.metadata.annotations['after']"}}}
  next: {statusTemplate: '{phase: Failed, reason: Evicted, message: a {{ .kind }}}'}`)
	w.pod("small", "", "")
	w.awaitCondition(pods, "small", "Ready", "True")
	w.apply("{apiVersion: v1, kind: Pod, metadata: {name: large}, spec: {containers: [{name: main, image: app, resources: {requests: {memory: 2Mi}}}]}}")
	w.awaitField(pods, "large", "a Pod", "status", "message")
	assert.Contains(t, w.awaitEvent("large", "StageFailed").Message, "no such key: after; guard it with has(); the Stage runs without delay")
	w.awaitField(pods, "small", "Running", "status", "phase")
}

func TestEndlessTemplateHoldsUpNoOtherObject(t *testing.T) {
	w := sharedWorld(t)
	w.stage("loop", onConfigMaps("new")+`
  next: {patches: [{root: data, template: '{{ range int .data.turns }}{{ end }}state: done'}]}`)
	// More of them than there are workers.
	for i := range 40 {
		w.configMap(fmt.Sprint("endless-", i), "state: new, turns: '9000000000000'")
	}
	w.configMap("sound", "state: new, turns: '3'")
	w.awaitField(configMaps, "sound", "done", "data", "state")
	assert.Contains(t, w.awaitEvent("endless-39", "StageFailed").Message, "the template was cut off")
}

func TestCustomResourceProvisionsAsAnotherUser(t *testing.T) {
	w := sharedWorld(t)
	disks := schema.GroupVersionResource{Group: w.namespace + ".example.com", Version: "v1", Resource: "disks"}
	_, err := w.client.RbacV1().RoleBindings(w.namespace).Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "provisioner"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: "provisioner"}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	w.apply(definition(disks.Group, "Disk", "disks", ""))
	w.configMap("merge", "kept: old")
	w.configMap("strategic", "kept: old")
	w.applyStage("provision", `
  resourceRef: {apiGroup: NAMESPACE.example.com/v1, kind: Disk}
  selector: {matchExpressions: [{cel: {expression: "!has(self.status) && self.spec.gigabytes > 1"}}]}
  steps:
    - apply:
        template: |
          apiVersion: v1
          kind: PersistentVolume
          metadata: {name: NAMESPACE}
          spec:
            storageClassName: NAMESPACE
            accessModes: {{ YAML .spec.modes 2 }}
            capacity: {storage: {{ .spec.gigabytes }}Gi}
            csi: {driver: example.com, volumeHandle: {{ .metadata.uid }}}
    - apply: {type: merge, template: '{apiVersion: v1, kind: ConfigMap, metadata: {name: merge}, data: {added: new}}', impersonation: {username: provisioner}}
    - apply: {type: strategic, template: '{apiVersion: v1, kind: ConfigMap, metadata: {name: strategic}, data: {added: new}}'}
    - apply: {subresource: status, type: merge, template: '{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE}, status: {conditions: [{type: HasDisk, status: "True"}]}}'}
    - patch: {root: status, template: 'phase: Up', impersonation: {username: provisioner}}
    - apply: {template: '{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-denied}}', impersonation: {username: provisioner}}`)
	w.apply("{apiVersion: NAMESPACE.example.com/v1, kind: Disk, metadata: {name: d}, spec: {gigabytes: 2, modes: [ReadWriteOnce]}}")

	w.awaitField(disks, "d", "Up", "status", "phase")
	assert.Contains(t, w.awaitEvent("d", "StageFailed").Message, `spec.steps[5].apply: namespaces is forbidden: User "provisioner"`)
	for _, name := range []string{"merge", "strategic"} {
		w.awaitField(configMaps, name, map[string]any{"kept": "old", "added": "new"}, "data")
	}
	assert.Equal(t, "2Gi", w.kubectl("get", "persistentvolume", w.namespace, "-o", "jsonpath={.spec.capacity.storage}"))
	assert.Equal(t, "HasDisk", w.kubectl("get", "namespace", w.namespace, "-o", "jsonpath={.status.conditions[0].type}"))
}
