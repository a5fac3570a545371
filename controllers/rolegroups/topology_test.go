package rolegroups_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

const exclusive = "rbg.workloads.x-k8s.io/group-exclusive-topology: kubernetes.io/hostname"

func TestTheSchedulerGivesEachExclusiveGroupANodeOfItsOwn(t *testing.T) {
	r := newRigAlone(t, sandbox.Options{Nodes: 3})
	r.controller.Start()
	roles := "roles: [" + pairs("db", 1, one) + ", " + standalone("web", 2, one) + "]"
	r.Apply(set(3, "annotations: {"+exclusive+"}, spec: {"+roles+"}"))
	r.awaitSet(rbg.ReasonAllReplicasReady, "3/3")
	taken := sets.New[string]()
	for _, group := range []string{"app-0", "app-1", "app-2"} {
		nodes := sets.New[string]()
		for _, pod := range r.list(&corev1.PodList{}, client.MatchingLabels{rbg.GroupNameLabel: group}).(*corev1.PodList).Items {
			nodes.Insert(pod.Spec.NodeName)
		}
		assert.Len(t, nodes, 1, group)
		taken = taken.Union(nodes)
	}
	assert.Len(t, taken, 3)

	// A fourth finds no node, and runs once one is free.
	r.Apply(annotated(object("RoleBasedGroup", "app", roles), exclusive))
	r.awaitReason(rbg.ReasonRoleNotReady, "Unschedulable (the group needs nodes with the label kubernetes.io/hostname")
	r.Apply(set(2, "annotations: {"+exclusive+"}, spec: {"+roles+"}"))
	r.AwaitGone(groupKind, "app-2")
	// The garbage collector takes up to 30 s to learn of a new kind.
	require.NoError(t, r.client.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(r.Namespace), client.MatchingLabels{rbg.GroupNameLabel: "app-2"}))
	r.awaitSettled("app")
	before := r.uids("Pod")
	r.Apply(object("RoleBasedGroup", "app", roles))
	r.until("its pods have been recreated without the terms", func() bool {
		return len(r.replacedSince(before)) >= 4 && len(r.List("Pod", rbg.GroupNameLabel+"=app,rbg.workloads.x-k8s.io/group-unique-hash")) == 0
	})
}

func TestTheTopologySample(t *testing.T) {
	yaml := read(t, testenv.Shared(t, "rolegroups/exclusive-topology.yaml"))
	r := started(t)
	group := r.awaitSettled(r.applyStrictly(yaml)[0])
	assert.NotContains(t, group.Status.Conditions[0].Message, "warning")
	assert.Nil(t, get[corev1.Pod](r, "nginx-exclusive-frontend-0").Spec.Affinity)
	backend := get[corev1.Pod](r, "nginx-exclusive-backend-0")
	require.Len(t, backend.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, 1)
	require.Len(t, backend.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, 1)
	assert.Equal(t, backend.Labels[rbg.GroupUIDLabel], backend.Labels["rbg.workloads.x-k8s.io/group-unique-hash"])
}
