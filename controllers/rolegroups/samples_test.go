package rolegroups_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/testenv"
)

// applyStrictly puts the objects in the rig's namespace, and returns the names of the groups among them.
func (r *rig) applyStrictly(yaml string) (groups []string) {
	for _, object := range r.Objects(yaml) {
		if !strings.HasPrefix(object.GetKind(), "Cluster") {
			object.SetNamespace(r.Namespace)
		}
		if r.Get(object.GetAPIVersion()+"/"+object.GetKind(), object.GetName()) == nil {
			require.NoError(r.T, r.client.Create(r.T.Context(), object.DeepCopy(), client.DryRunAll, client.FieldValidation("Strict")))
		}
		require.NoError(r.T, r.client.Apply(r.T.Context(), client.ApplyConfigurationFromUnstructured(object.Unstructured), client.FieldOwner("test"), client.ForceOwnership))
		if object.GetKind() == "RoleBasedGroup" {
			groups = append(groups, object.GetName())
		}
	}
	return groups
}

func read(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(text)
}

func TestReferenceManifestFollowsEveryEdit(t *testing.T) {
	yaml := read(t, testenv.Shared(t, "rolegroups/epd-test.yaml"))
	r := started(t)
	edit := func(generation int64, from, to string) *rbg.RoleBasedGroup {
		yaml = strings.ReplaceAll(yaml, from, to)
		r.applyStrictly(yaml)
		group := r.awaitSettled("epd-test")
		require.Equal(t, generation, group.Status.ObservedGeneration)
		return group
	}
	assert.Equal(t, []string{"router 2 2 2", "encoder 1 1 1", "prefill 3 3 3", "decode 1 1 1"}, counts(edit(1, "", "")))
	pods := r.uids("Pod")
	assert.Len(t, pods, 18)
	assert.Equal(t, []string{"s-epd-test-decode", "s-epd-test-encoder", "s-epd-test-prefill", "s-epd-test-router"}, r.names("Service"))
	assert.Equal(t, []string{"epd-test"}, r.names("ConfigMap"))

	edit(2, "ubuntu:20.04", "ubuntu:22.04")
	for name := range pods {
		assert.Contains(t, get[corev1.Pod](r, name).Status.ContainerStatuses[0].Image, "ubuntu:22.04", name)
	}
	edit(3, "RecreateRoleInstanceOnPodRestart", "None")
	assert.Equal(t, "prefill 4 4 4", counts(edit(4, "replicas: 3", "replicas: 4"))[2])
	assert.Empty(t, r.replacedSince(pods))
}

func TestBothGenerationsOfTheSchemaComeUp(t *testing.T) {
	r := started(t)
	for _, name := range r.applyStrictly(read(t, "testdata/generations.yaml")) {
		r.awaitSettled(name)
	}
	assert.Equal(t, []string{
		"newer-custom-0-head-0", "newer-custom-0-tail-0", "newer-custom-0-tail-1", "newer-pairs-0-0", "newer-pairs-0-1", "newer-solo-0",
		"older-custom-0-head-0", "older-pairs-0-0", "older-pairs-0-1",
	}, r.names("Pod"))
	for _, ignored := range []string{"injectContainers", "makes no LeaderWorkerSet", "RecreateRBGOnPodRestart", "in waves", "role-workload-type"} {
		r.AwaitEvent("Unsupported", ignored)
	}
	assert.Contains(t, fmt.Sprint(r.List(groupKind, "")), "all roles are ready; warning: ")

	worker := get[corev1.Pod](r, "newer-pairs-0-1")
	assert.Subset(t, worker.Labels, map[string]string{"from": "template", "part": "worker", "team": "a", rbg.ComponentIndexLabel: "1"})
	assert.Equal(t, []string{"newer-pairs-0-1", "s-newer-pairs", "patched"}, []string{worker.Spec.Hostname, worker.Spec.Subdomain, worker.Spec.Containers[0].Image})
	service := get[corev1.Service](r, "s-older-pairs").Spec
	assert.Equal(t, map[string]string{rbg.GroupNameLabel: "older", rbg.RoleNameLabel: "pairs", rbg.ComponentNameLabel: "leader"}, service.Selector)
	assert.Equal(t, "None true []", fmt.Sprint(service.ClusterIP, " ", service.PublishNotReadyAddresses, service.Ports))
	assert.Regexp(t, `address: newer-solo-0.s-newer-solo\s+ports:\s+http_api: 80`, get[corev1.ConfigMap](r, "newer").Data["config.yaml"])
	assert.Equal(t, "a", get[rbg.RoleBasedGroupScalingAdapter](r, "newer-solo").Labels["team"])
}
