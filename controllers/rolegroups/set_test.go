package rolegroups_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/testenv"
)

const setKind = "workloads.x-k8s.io/v1alpha2/RoleBasedGroupSet"

// set is the one called app.
func set(replicas int, groupTemplate string) string {
	return object("RoleBasedGroupSet", "app", fmt.Sprintf("replicas: %d, groupTemplate: {%s}", replicas, groupTemplate))
}

func ofRoles(roles ...string) string { return "spec: {roles: [" + strings.Join(roles, ", ") + "]}" }

func (r *rig) awaitSet(reason string, parts ...string) (found *rbg.RoleBasedGroupSet) {
	r.T.Helper()
	r.until(fmt.Sprint("the set says ", reason, parts), func() bool {
		found = get[rbg.RoleBasedGroupSet](r, "app")
		return observes(found.Generation, found.Status.Observation, reason, parts...)
	})
	return found
}

func (r *rig) groupNames() (names []string) {
	for _, group := range r.List(groupKind, "") {
		names = append(names, group.GetName())
	}
	return names
}

func TestASetKeepsItsGroupsAndOnlyWhatItPutOnThem(t *testing.T) {
	r := started(t)
	const shared = "spec: {roleTemplates: [{name: t, template: {metadata: {creationTimestamp: null}, spec: {containers: [{name: main, image: one}]}}}], " +
		"roles: [{name: web, scalingAdapter: {enable: true}, leaderWorkerPattern: {templateRef: {name: t}, leaderTemplatePatch: {}}}]}"
	r.Apply(set(3, "labels: {a: direct, rbg.workloads.x-k8s.io/groupset-index: x}, metadata: {labels: {a: alias, b: alias}, annotations: {c: d}}, "+shared))
	assert.EqualValues(t, 3, r.awaitSet(rbg.ReasonAllReplicasReady).Status.ReadyReplicas)
	assert.Equal(t, map[string]string{"a": "direct", "b": "alias", rbg.SetNameLabel: "app", rbg.SetIndexLabel: "1"}, r.Get(groupKind, "app-1").GetLabels())

	first := r.Get(groupKind, "app-0")
	r.Delete(groupKind, "app-0")
	r.Await(groupKind, "app-0", func(group *unstructured.Unstructured) bool { return group.GetUID() != first.GetUID() })
	r.Patch(adapterKind, "app-1-web", `{"spec": {"replicas": 2}}`, "scale")
	r.Await("Pod", "app-1-web-1-0")
	r.Patch(groupKind, "app-1", `{"metadata": {"labels": {"foreign": "e", "`+rbg.SetIndexLabel+`": "9"}}, "spec": {"roleTemplates": null}}`)
	r.Apply(set(2, "labels: {b: direct}, "+shared))
	r.until("the last group has gone", func() bool { return slices.Equal(r.groupNames(), []string{"app-0", "app-1"}) })
	r.awaitSet(rbg.ReasonAllReplicasReady, "2/2")
	second := r.awaitSettled("app-1")
	assert.Equal(t, map[string]string{"b": "direct", "foreign": "e", rbg.SetNameLabel: "app", rbg.SetIndexLabel: "1"}, second.Labels)
	assert.NotContains(t, second.Annotations, "c")
	assert.EqualValues(t, 2, *second.Spec.Roles[0].Replicas)
	r.awaitArmed("")
	r.Await(adapterKind, "app-1-web", func(adapter *unstructured.Unstructured) bool {
		return strings.Contains(fmt.Sprint(adapter.Object["status"]), "readyReplicas:2")
	})
	r.assertARestartWritesNothing()

	r.Patch(setKind, "app", `{"spec": {"replicas": 0}}`, "scale")
	r.awaitSet(rbg.ReasonAllReplicasReady, "0/0")
}

func TestASetLeavesAForeignGroupAloneAndQuotesItsOwn(t *testing.T) {
	r := started(t)
	foreign := strings.Replace(object("RoleBasedGroup", "app-0", "roles: ["+standalone("db", 0, one)+"]"), "metadata: {", "metadata: {labels: {"+rbg.SetNameLabel+": app}, ", 1)
	mend := r.failRequests(func(request *http.Request) bool {
		return request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/rolebasedgroups")
	})
	r.Apply(foreign)
	r.awaitSettled("app-0")
	r.Apply(set(2, ofRoles(standalone("web", 1, one))))
	r.awaitSet(rbg.ReasonNameConflict, "0/2", "app-0")
	mend()
	r.awaitSet(rbg.ReasonNameConflict, "1/2", "app-0")
	assert.EqualValues(t, 1, r.Get(groupKind, "app-0").GetGeneration())
	r.Delete(groupKind, "app-0")
	r.awaitSet(rbg.ReasonAllReplicasReady)

	r.Apply(annotated(set(2, ofRoles(standalone("web", 1, one))), gang))
	r.awaitSet(rbg.ReasonAllReplicasReady, "warning: the set's own annotations are ignored", "group-gang-scheduling")
	r.Apply(set(2, ofRoles(standalone("web", 1, two, rolling("paused: true")))))
	r.awaitSet(rbg.ReasonPaused, "group app-0")
	r.Apply(set(2, ofRoles(standalone("web", 1, one, "dependencies: [db]"))))
	r.awaitSet(rbg.ReasonInvalidSpec, "0/2", "group app-0", `no role "db"`)
}

func TestTheSetSample(t *testing.T) {
	yaml := read(t, testenv.Shared(t, "rolegroups/rbgs-base.yaml"))
	r := started(t)
	r.applyStrictly(yaml)
	r.Await(setKind, "rbgs-base", testenv.HasCondition("Ready", "True"))
	assert.EqualValues(t, 2, get[rbg.RoleBasedGroupSet](r, "rbgs-base").Status.ReadyReplicas)
	assert.Len(t, r.List(groupKind, "app=inference-cluster"), 2)
	for _, group := range []string{"rbgs-base-0", "rbgs-base-1"} {
		assert.Len(t, r.List("Pod", rbg.GroupNameLabel+"="+group), 3)
	}
}
