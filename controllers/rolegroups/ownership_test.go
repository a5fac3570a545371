package rolegroups_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

var ownedKinds = []string{"Pod", "Service", "ConfigMap", revisionKind, adapterKind}

func TestAForeignObjectIsAConflictUntilItGoes(t *testing.T) {
	t.Parallel()
	const ourLabels = "labels: {" + rbg.GroupNameLabel + ": app, " + rbg.RoleNameLabel + ": web}"
	for name, yaml := range map[string]string{
		"ConfigMap":          "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {config.yaml: mine}}",
		"labelled ConfigMap": "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, " + ourLabels + "}}",
		"Service":            "{apiVersion: v1, kind: Service, metadata: {name: s-app-web}, spec: {ports: [{port: 80}]}}",
		"Pod":                "{apiVersion: v1, kind: Pod, metadata: {name: app-web-0, " + ourLabels + "}, spec: {nodeSelector: {a: b}, containers: [{name: a, image: a}]}}",
		"adapter":            scaler("app-web", "other"),
	} {
		t.Run(name, func(t *testing.T) {
			r := started(t)
			foreign := r.Objects(yaml)[0]
			kind := foreign.GetAPIVersion() + "/" + foreign.GetKind()
			r.Apply(yaml)
			before := r.Get(kind, foreign.GetName())
			r.Apply(app(standalone("web", 1, one, enabled)))
			r.awaitReason(rbg.ReasonNameConflict, foreign.GetKind()+" "+foreign.GetName()+" belongs to something else")
			r.AwaitEvent(rbg.ReasonNameConflict, foreign.GetName())
			after := r.Get(kind, foreign.GetName())
			assert.Equal(t,
				[]any{before.GetUID(), before.GetLabels(), before.GetOwnerReferences(), before.Object["spec"], before.Object["data"]},
				[]any{after.GetUID(), after.GetLabels(), after.GetOwnerReferences(), after.Object["spec"], after.Object["data"]})
			r.Delete(kind, foreign.GetName())
			r.awaitSettled("app")
		})
	}
}

func TestAUsersHeadlessServiceIsUsedAndLeftAlone(t *testing.T) {
	r := started(t)
	r.Apply("{apiVersion: v1, kind: Service, metadata: {name: s-app-web}, spec: {clusterIP: None, selector: {my: pods}}}")
	before := r.Get("Service", "s-app-web")
	r.rollOut(standalone("web", 1, one))
	r.AwaitEvent("ForeignService", "s-app-web")
	r.rollOut(standalone("db", 1, one))
	r.awaitNames("Pod", "app-db-0")
	assert.Equal(t, before, r.Get("Service", "s-app-web"))
}

func TestARemovedRoleTakesItsObjectsAlong(t *testing.T) {
	r := running(t, standalone("db", 1, one), pairs("web", 2, one, enabled))
	before := r.uids("Pod")
	assert.Equal(t, []string{"db 1 1 1"}, counts(r.rollOut(standalone("db", 1, one))))
	r.awaitNames("Pod", "app-db-0")
	r.awaitNames("Service", "s-app-db")
	r.awaitNames(adapterKind)
	r.until("one revision is left", func() bool { return len(r.names(revisionKind)) == 1 })
	assert.NotContains(t, r.Get("ConfigMap", "app").Object["data"].(map[string]any)["config.yaml"], "web")
	assert.Equal(t, before["app-db-0"], r.uids("Pod")["app-db-0"])
}

func TestNothingIsCreatedForAGroupThatIsBeingDeleted(t *testing.T) {
	r := running(t, standalone("web", 1, one, enabled))
	group := get[rbg.RoleBasedGroup](r, "app")
	for _, kind := range ownedKinds {
		assert.True(t, metav1.IsControlledBy(r.Get(kind, r.names(kind)[0]), group), kind)
	}
	r.Patch(groupKind, "app", `{"metadata": {"finalizers": ["example.org/hold"]}}`)
	r.Delete(groupKind, "app")
	for _, kind := range ownedKinds {
		name := r.names(kind)[0]
		r.Delete(kind, name)
		r.AwaitGone(kind, name)
	}
	r.Apply(scaler("probe", "web"))
	r.Await(adapterKind, "probe", inPhase(rbg.NotBound))
	for _, kind := range ownedKinds {
		assert.Empty(t, r.names(kind), kind)
	}
}

func TestAGroupWaitsForItsPredecessorsObjectsWithoutAConflict(t *testing.T) {
	r := running(t, standalone("web", 1, one))
	before := r.uids("Pod")
	r.Patch("Pod", "app-web-0", `{"metadata": {"finalizers": ["example.org/hold"]}}`)
	r.Delete(groupKind, "app")
	// The garbage collector can take 30 s to learn of the kind.
	for _, kind := range ownedKinds {
		for _, object := range r.List(kind, rbg.GroupNameLabel) {
			require.NoError(t, client.IgnoreNotFound(r.client.Delete(t.Context(), &object)))
		}
	}
	r.Apply(app(standalone("web", 1, one)))
	r.awaitReason(rbg.ReasonRoleNotReady, "waiting for an earlier Pod app-web-0 to be deleted")
	r.Patch("Pod", "app-web-0", `{"metadata": {"finalizers": null}}`)
	r.awaitReplaced(before, "app-web-0")
}
