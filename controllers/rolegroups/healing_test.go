package rolegroups_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

func TestAFailedPodRecreatesItsOwnInstanceAndNoOther(t *testing.T) {
	r := running(t, pairs("web", 4, one), pairs("lone", 1, one+", restartPolicy: None"))
	r.awaitArmed(rbg.RoleNameLabel + "=web")
	before := r.uids("Pod")
	r.crash(get[corev1.Pod](r, "app-web-0-1"))
	r.awaitReplaced(before, "app-web-0-0", "app-web-0-1")
	r.AwaitEvent("RecreatingInstance", "container main of pod app-web-0-1 restarted")

	before = r.uids("Pod")
	r.Delete("Pod", "app-web-1-0")
	r.awaitReplaced(before, "app-web-1-0", "app-web-1-1")

	before = r.uids("Pod")
	r.Patch("Pod", "app-web-2-1", `{"status": {"phase": "Failed"}}`, "status")
	r.awaitReplaced(before, "app-web-2-0", "app-web-2-1")

	before = r.uids("Pod")
	r.Delete("Pod", "app-lone-0-1")
	r.awaitReplaced(before, "app-lone-0-1")
}

func TestASecondCrashWaitsOutItsBackOffAcrossARestart(t *testing.T) {
	delayed := func(seconds string) string {
		return pairs("web", 1, one+", restartPolicyConfig: {maxDelaySeconds: 3600, baseDelaySeconds: "+seconds+"}")
	}
	r := running(t, delayed("3600"))
	r.awaitArmed("")
	before := r.uids("Pod")
	r.crash(get[corev1.Pod](r, "app-web-0-0"))
	r.awaitReplaced(before, "app-web-0-0", "app-web-0-1")

	r.awaitArmed("")
	before = r.uids("Pod")
	r.controller.Stop()
	r.crash(get[corev1.Pod](r, "app-web-0-0"))
	r.controller.Start()
	r.awaitReason(rbg.ReasonRoleNotReady, "waits to be recreated")
	assert.Empty(t, r.replacedSince(before))
	r.Apply(app(delayed("1")))
	r.awaitReplaced(before, "app-web-0-0", "app-web-0-1")
	assert.EqualValues(t, 2, r.awaitSettled("app").Status.RoleStatuses[0].Instances[0].RestartCount)
}

func TestNoPodIsDeletedBeforeTheDecisionIsStored(t *testing.T) {
	r := running(t, pairs("web", 1, one))
	before := r.uids("Pod")
	writes := r.controller.Writes.Load()
	mend := r.failRequests(func(request *http.Request) bool { return strings.HasSuffix(request.URL.Path, "/app/status") })
	r.Apply(app(pairs("web", 1, two, rolling("type: RecreatePod"))))
	r.until("the controller has tried several times", func() bool { return r.controller.Writes.Load() > writes+8 })
	assert.Empty(t, r.replacedSince(before))
	mend()
	r.awaitReplaced(before, "app-web-0-0", "app-web-0-1")
}

func TestLostStatusIsRebuiltFromThePods(t *testing.T) {
	recreating := rolling("type: RecreatePod, partition: 1")
	r := running(t, pairs("web", 2, one, recreating))
	was := r.rollOut(pairs("web", 2, two, recreating))
	before := r.uids("Pod")
	r.Patch(groupKind, "app", `{"status": null}`, "status")
	assert.Equal(t, was.Status.RoleStatuses, r.awaitSettled("app").Status.RoleStatuses)
	assert.Empty(t, r.replacedSince(before))
}

func TestForeignConditionsAreKept(t *testing.T) {
	r := running(t, standalone("web", 1, one))
	group := get[rbg.RoleBasedGroup](r, "app")
	foreign := group.Status.Conditions[0]
	foreign.Type, foreign.Reason = "example.org/Audited", "Passed"
	group.Status.Conditions = slices.Insert(group.Status.Conditions, 0, foreign)
	assert.NoError(t, r.client.Status().Update(t.Context(), group))
	assert.Equal(t, &foreign, meta.FindStatusCondition(r.rollOut(standalone("web", 2, two)).Status.Conditions, foreign.Type))
	r.Apply(app(standalone("web", 1, "templateRef: {name: absent}")))
	assert.Equal(t, &foreign, meta.FindStatusCondition(r.awaitReason(rbg.ReasonInvalidSpec).Status.Conditions, foreign.Type))
}

func TestAPodWhoseLabelsWereSpoiltIsTakenBackOrReplaced(t *testing.T) {
	r := running(t, standalone("web", 1, one))
	before := r.uids("Pod")
	r.Patch("Pod", "app-web-0", `{"metadata": {"labels": {"`+rbg.GroupNameLabel+`": null}}}`)
	r.awaitNames("Pod", "app-web-0")
	r.awaitSettled("app")
	assert.Empty(t, r.replacedSince(before))

	r.Patch("Pod", "app-web-0", `{"metadata": {"labels": {"`+rbg.GroupNameLabel+`": "other"}}}`)
	r.awaitReplaced(before, "app-web-0")

	// With no label to say which revision it runs, it must not pass for the new one.
	before = r.uids("Pod")
	r.controller.Stop()
	r.Patch("Pod", "app-web-0", `{"metadata": {"labels": null}}`)
	r.Apply(app(standalone("web", 1, two)))
	r.controller.Start()
	r.awaitReplaced(before, "app-web-0")
	assert.Equal(t, []string{"two"}, r.images())
}

func TestSupportingObjectsComeBack(t *testing.T) {
	r := running(t, standalone("web", 1, one, enabled))
	before := r.uids("Pod")
	file := get[corev1.ConfigMap](r, "app").Data
	selector := get[corev1.Service](r, "s-app-web").Spec.Selector
	for _, kind := range []string{"ConfigMap", "Service", revisionKind, adapterKind} {
		name := r.names(kind)[0]
		r.Patch(kind, name, `{"metadata": {"labels": null}}`)
		r.awaitNames(kind, name)
		r.Delete(kind, name)
		r.awaitNames(kind, name)
	}
	r.Patch("ConfigMap", "app", `{"data": {"config.yaml": ""}}`)
	r.Patch("Service", "s-app-web", `{"spec": {"selector": {"more": "labels"}}}`)
	r.until("both are corrected", func() bool {
		return assert.ObjectsAreEqual(file, get[corev1.ConfigMap](r, "app").Data) && assert.ObjectsAreEqual(selector, get[corev1.Service](r, "s-app-web").Spec.Selector)
	})
	assert.Empty(t, r.replacedSince(before))
}

func TestAQuotasRefusalIsReportedUntilItIsRaised(t *testing.T) {
	r := started(t)
	allow := func(pods string) {
		r.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {pods: " + pods + "}}}")
		r.until("the quota is in force", func() bool { return get[corev1.ResourceQuota](r, "few").Status.Hard.Pods().String() == pods })
	}
	allow("2")
	r.Apply(app(standalone("web", 3, one)))
	r.awaitReason(rbg.ReasonRoleNotReady, "role web has 2/3 ready", "exceeded quota: few")
	allow("3")
	r.awaitSettled("app")
	r.rollOut(standalone("web", 3, two)) // in place, which needs no room
}

func TestNothingIsWrittenAtRestOrAfterARestart(t *testing.T) {
	r := running(t, pairs("web", 2, one, enabled), standalone("db", 1, one))
	r.Apply(scaler("mine", "db"))
	r.awaitArmed(rbg.RoleNameLabel + "=web")
	r.awaitAdapter("app-web", 2)
	r.awaitAdapter("mine", 1)
	r.controller.Stop()
	writes := r.controller.Writes.Load()
	r.controller.Start()
	// Each edit proves that a whole pass was made, and costs one write of the status.
	for range 3 {
		r.Patch("Pod", "app-db-0", `{"metadata": {"annotations": {"seen": "`+r.Get("Pod", "app-db-0").GetResourceVersion()+`"}}}`)
		r.rollOut(pairs("web", 2, one, enabled), standalone("db", 1, one, "dependencies: [web]"))
		r.rollOut(pairs("web", 2, one, enabled), standalone("db", 1, one))
	}
	assert.EqualValues(t, 6, r.controller.Writes.Load()-writes)
}
