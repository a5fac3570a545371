package rolegroups_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

const slowStart = "crdlink.dev/simulate-start-delay: 1h"

func (r *rig) images() (images []string) {
	for _, pod := range r.list(&corev1.PodList{}).(*corev1.PodList).Items {
		images = append(images, pod.Spec.Containers[0].Image)
	}
	return images
}

func TestInPlaceUpdatesInARowAreNotTakenForCrashes(t *testing.T) {
	r := running(t, pairs("web", 2, one))
	r.awaitArmed("")
	before := r.uids("Pod")
	r.rollOut(pairs("web", 2, two))
	r.Apply(app(pairs("web", 2, template("image: three"))))
	r.until("the update has begun", func() bool { return slices.Contains(r.images(), "three") })
	r.rollOut(pairs("web", 2, template("image: four", "note: new")))
	r.awaitArmed("")
	assert.Equal(t, []string{"four", "four", "four", "four"}, r.images())
	assert.Equal(t, "new", get[corev1.Pod](r, "app-web-0-1").Annotations["note"])
	assert.Empty(t, r.replacedSince(before))

	r.crash(get[corev1.Pod](r, "app-web-0-1"))
	r.awaitReplaced(before, "app-web-0-0", "app-web-0-1")
}

func TestPartitionPauseAndInPlaceOnlyHoldARollout(t *testing.T) {
	r := running(t, standalone("web", 3, one))
	r.Apply(app(standalone("web", 3, two, rolling("paused: true"))))
	assert.Equal(t, []string{"web 3 3 0"}, counts(r.awaitReason(rbg.ReasonPaused)))

	assert.Equal(t, []string{"web 3 3 1"}, counts(r.rollOut(standalone("web", 3, two, rolling("partition: 2")))))
	before := r.uids("Pod")
	r.Delete("Pod", "app-web-0")
	r.awaitReplaced(before, "app-web-0")
	assert.Equal(t, []string{"one", "one", "two"}, r.images())

	before = r.uids("Pod")
	withArgs := template("image: two, args: [new]")
	r.Apply(app(standalone("web", 3, withArgs, rolling("type: InPlaceOnly"))))
	r.awaitReason(rbg.ReasonUpdateBlocked, "role web", "use InPlaceIfPossible")
	assert.Empty(t, r.replacedSince(before))
	r.rollOut(standalone("web", 3, withArgs, rolling("maxUnavailable: 0, maxSurge: 1")))
	assert.Equal(t, []string{"app-web-0", "app-web-1", "app-web-2"}, r.replacedSince(before))
	assert.Len(t, r.names("Pod"), 3)
}

func TestAPatchCanBeEmptied(t *testing.T) {
	r := running(t, pairs("web", 1, one+", workerTemplatePatch: {spec: {containers: [{name: main, image: two}]}}"))
	assert.Equal(t, []string{"one", "two"}, r.images())
	r.rollOut(pairs("web", 1, one+", workerTemplatePatch: {}"))
	assert.Equal(t, []string{"one", "one"}, r.images())
}

func TestGracePeriodEndsWithNoEventToPromptIt(t *testing.T) {
	grace := rolling("inPlaceUpdateStrategy: {gracePeriodSeconds: 1}")
	r := running(t, standalone("web", 1, one, grace))
	began := time.Now()
	r.rollOut(standalone("web", 1, two, grace))
	assert.Greater(t, time.Since(began), time.Second)
}

func TestARoleWaitsForItsDependenciesOnly(t *testing.T) {
	r := started(t)
	others := []string{standalone("web", 1, one, "dependencies: [db, idle]"), standalone("cache", 1, one), standalone("idle", 0, one)}
	r.Apply(app(append(others, standalone("db", 1, template("image: one", slowStart)))...))
	r.awaitGroup("app", "has its unrelated role", func(group *rbg.RoleBasedGroup) bool {
		return slices.Equal(counts(group), []string{"web 0 0 0", "cache 1 1 1", "idle 0 0 0", "db 1 0 1"})
	})
	r.awaitReason(rbg.ReasonRoleNotReady, "role web has 0/1 ready, and waits for db;", "role db has 0/1 ready")
	assert.Contains(t, fmt.Sprint(r.Get(groupKind, "app").Object["status"]), "name:idle readyReplicas:0 replicas:0 updatedReplicas:0")
	r.Patch("Pod", "app-db-0", `{"metadata": {"annotations": {"crdlink.dev/simulate-start-delay": null}}}`)
	r.awaitSettled("app")
}

func TestATemplateThatCouldNotBeCheckedCostsNoPod(t *testing.T) {
	r := running(t, standalone("web", 1, one))
	before := r.uids("Pod")
	mend := r.failRequests(func(request *http.Request) bool { return request.URL.Query().Has("dryRun") })
	r.Apply(app(standalone("web", 1, template("image: one, imagePullPolicy: Sometimes"))))
	r.awaitReason(rbg.ReasonRoleNotReady, "an outage")
	mend()
	r.awaitReason(rbg.ReasonInvalidSpec, "imagePullPolicy")
	assert.Empty(t, r.replacedSince(before))
}

func TestRevisionsInUseAndTenMoreAreKept(t *testing.T) {
	at := func(n int) string {
		return standalone("web", 2, template("image: one", fmt.Sprintf("edit: '%d'", n)), rolling("partition: 1"))
	}
	r := running(t, at(0))
	numbers := func() (numbers []int64) {
		for _, revision := range r.list(&appsv1.ControllerRevisionList{}).(*appsv1.ControllerRevisionList).Items {
			numbers = append(numbers, revision.Revision)
		}
		return slices.Sorted(slices.Values(numbers))
	}
	before := r.uids("Pod")
	for n := range 13 {
		r.rollOut(at(n + 1))
	}
	r.until("two are pruned", func() bool { return slices.Equal(numbers(), []int64{1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14}) })
	r.rollOut(at(3))
	assert.Equal(t, []int64{1, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, numbers(), "a rollback reuses its revision")
	assert.Empty(t, r.replacedSince(before))
}

func TestARevisionOfALaterFormatHaltsTheGroupAndSaysSo(t *testing.T) {
	r := running(t, standalone("web", 1, one))
	before := r.uids("Pod")
	later := get[appsv1.ControllerRevision](r, r.names(revisionKind)[0])
	later.Name = "later"
	later.ResourceVersion = ""
	later.Data.Raw = []byte(`{"format": 99}`)
	assert.NoError(t, r.client.Create(t.Context(), later))
	r.awaitReason(rbg.ReasonRoleNotReady, "upgrade the controller")
	r.Apply(app(standalone("web", 0, one)))
	r.awaitReason(rbg.ReasonRoleNotReady, "upgrade the controller")
	assert.Empty(t, r.replacedSince(before))
	r.Delete(revisionKind, "later")
	r.awaitSettled("app")
}
