package rolegroups_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

const enabled = "scalingAdapter: {enable: true}"

// scaler is a hand-written adapter for one of app's roles.
func scaler(name, role string, fields ...string) string {
	return object("RoleBasedGroupScalingAdapter", name, fmt.Sprintf("scaleTargetRef: {name: app, role: %s}, %s", role, strings.Join(fields, ", ")))
}

func inPhase(phase string) func(*unstructured.Unstructured) bool {
	return func(adapter *unstructured.Unstructured) bool {
		found, _, _ := unstructured.NestedString(adapter.Object, "status", "phase")
		return found == phase
	}
}

func (r *rig) awaitAdapter(name string, replicas int32) (a *rbg.RoleBasedGroupScalingAdapter) {
	r.T.Helper()
	r.Await(adapterKind, name, inPhase(rbg.Bound))
	r.until(fmt.Sprint(name, " asks for and has ", replicas), func() bool {
		a = get[rbg.RoleBasedGroupScalingAdapter](r, name)
		return a.Status.ObservedGeneration == a.Generation && ptr.Deref(a.Spec.Replicas, -1) == replicas && a.Status.Replicas == replicas && a.Status.ReadyReplicas == replicas
	})
	return a
}

func (r *rig) scale(name string, replicas int) {
	r.Patch(adapterKind, name, fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas), "scale")
}

func TestAnEnabledAdapterScalesItsRoleAndBeatsDirectEdits(t *testing.T) {
	r := running(t, standalone("db", 1, one), pairs("web", 1, one, enabled))
	assert.Nil(t, r.awaitAdapter("app-web", 1).Status.LastScaleTime)
	r.scale("app-web", 3)
	adapter := r.awaitAdapter("app-web", 3)
	assert.NotNil(t, adapter.Status.LastScaleTime)
	var scale autoscalingv1.Scale
	require.NoError(t, r.client.SubResource("scale").Get(t.Context(), adapter, &scale))
	assert.EqualValues(t, 3, scale.Status.Replicas)
	assert.Len(t, r.List("Pod", scale.Status.Selector), 3, "the leaders")

	before := r.uids("Pod")
	for range 3 {
		assert.Equal(t, []string{"db 1 1 1", "web 3 3 3"}, counts(r.rollOut(standalone("db", 1, one), pairs("web", 1, one, enabled))))
	}
	assert.Empty(t, r.replacedSince(before))
	r.AwaitEvent("EditUndone", "role web keeps the 3 replicas")

	assert.Equal(t, []string{"db 1 1 1", "web 1 1 1"}, counts(r.rollOut(standalone("db", 1, one), pairs("web", 1, one))))
	r.AwaitGone(adapterKind, "app-web")
}

func TestAHandWrittenAdapterFollowsItsRole(t *testing.T) {
	r := started(t)
	r.Apply(scaler("mine", "web", "replicas: 9"))
	r.Await(adapterKind, "mine", inPhase(rbg.NotBound))
	db := standalone("db", 1, one)
	r.rollOut(db, standalone("web", 2, one))
	r.awaitAdapter("mine", 2)
	r.scale("mine", 0)
	r.awaitAdapter("mine", 0)
	r.rollOut(db, standalone("web", 3, one))
	r.awaitAdapter("mine", 3)

	r.Patch(adapterKind, "mine", `{"spec": {"scaleTargetRef": {"role": "db"}}}`)
	assert.Contains(t, r.awaitAdapter("mine", 1).Status.Selector, "role-name=db")
	r.rollOut(standalone("web", 3, one))
	r.Await(adapterKind, "mine", inPhase(rbg.NotBound))
}

func TestAdaptersOfOneRoleDoNotFight(t *testing.T) {
	r := running(t, standalone("web", 1, one, enabled))
	r.Apply(scaler("mine", "web"))
	r.awaitAdapter("mine", 1)
	for i, name := range []string{"mine", "app-web", "mine"} {
		r.scale(name, i+2)
		r.awaitAdapter("mine", int32(i+2))
		r.awaitAdapter("app-web", int32(i+2))
	}
	assert.EqualValues(t, 4, r.awaitSettled("app").Generation, "one edit for each request")

	r.controller.Stop()
	r.scale("app-web", 9)
	r.scale("app-web", 4)
	r.scale("mine", 2)
	r.controller.Start()
	r.awaitAdapter("app-web", 2)
}

func TestAHandWrittenAdapterMayHaveTheEnabledOnesName(t *testing.T) {
	r := started(t)
	r.Apply(scaler("app-web", "web"))
	r.Await(adapterKind, "app-web", inPhase(rbg.NotBound))
	r.rollOut(standalone("web", 1, one, enabled))
	r.rollOut(standalone("web", 2, one))
	assert.Empty(t, r.awaitAdapter("app-web", 2).OwnerReferences)

	r.rollOut(standalone("web", 2, one, enabled))
	r.Delete(adapterKind, "app-web")
	assert.NotEmpty(t, r.awaitAdapter("app-web", 2).OwnerReferences)
}
