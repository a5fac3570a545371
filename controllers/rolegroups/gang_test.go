package rolegroups_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

const (
	schedulerPlugins, volcano = "scheduling.x-k8s.io/v1alpha1", "scheduling.volcano.sh/v1beta1"
	podGroupKind              = schedulerPlugins + "/PodGroup"
	gang                      = `rbg.workloads.x-k8s.io/group-gang-scheduling: "true"`
	inGang                    = "scheduling.x-k8s.io/pod-group=app,pod-group.scheduling.sigs.k8s.io/name=app"
)

// podGroupCRD is a stand-in. It has the least minMember of the one scheduler, and the default queue of the other.
func podGroupCRD(apiVersion string) string {
	group, version, _ := strings.Cut(apiVersion, "/")
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: podgroups.%[1]s},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: PodGroup, plural: podgroups}, versions: [{name: %[2]s, served: true, storage: true,
			schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true,
				properties: {minMember: {type: integer, minimum: 1}, queue: {type: string, default: default}}}}}}}]}}`, group, version)
}

// annotated adds annotations to an object's YAML.
func annotated(object string, annotations ...string) string {
	return strings.Replace(object, "metadata: {", "metadata: {annotations: {"+strings.Join(annotations, ", ")+"}, ", 1)
}

// awaitSpec waits until a PodGroup's spec prints as want.
func (r *rig) awaitSpec(kind, name, want string) *unstructured.Unstructured {
	r.T.Helper()
	return r.Await(kind, name, func(podGroup *unstructured.Unstructured) bool {
		return fmt.Sprint(podGroup.Object["spec"]) == "map["+want+"]"
	})
}

func (r *rig) awaitMembers(count int) *unstructured.Unstructured {
	r.T.Helper()
	return r.awaitSpec(podGroupKind, "app", fmt.Sprint("minMember:", count, " queue:default scheduleTimeoutSeconds:60"))
}

func TestAGangIsSwitchedOnAndOffWithoutARestart(t *testing.T) {
	roles := []string{
		standalone("web", 2, one, "labels: {scheduling.x-k8s.io/pod-group: own}"), pairs("db", 1, one),
		role("parts", 1, "components: [{name: a, size: 3, "+one+"}, {name: b, size: 0, "+one+"}]"),
	}
	r := running(t, roles...)
	pods := r.uids("Pod")
	revisions := r.names(revisionKind)
	r.Apply(annotated(app(roles...), gang, "scheduling.x-k8s.io/copied: a"))
	podGroup := r.awaitMembers(7)
	assert.Equal(t, "a", podGroup.GetAnnotations()["scheduling.x-k8s.io/copied"])
	r.until("every pod has joined", func() bool { return len(r.List("Pod", inGang)) == 7 })

	r.Patch(podGroupKind, "app", `{"metadata": {"annotations": {"scheduling.x-k8s.io/foreign": "b"}}}`)
	r.Apply(annotated(app(roles...), gang, `rbg.workloads.x-k8s.io/group-gang-scheduling-timeout: "120"`))
	annotations := r.awaitSpec(podGroupKind, "app", "minMember:7 queue:default scheduleTimeoutSeconds:120").GetAnnotations()
	assert.NotContains(t, annotations, "scheduling.x-k8s.io/copied")
	assert.Contains(t, annotations, "scheduling.x-k8s.io/foreign")
	r.Delete(podGroupKind, "app")
	r.Await(podGroupKind, "app", func(now *unstructured.Unstructured) bool { return now.GetUID() != podGroup.GetUID() })

	r.Apply(annotated(app(roles...), gang, "rbg.workloads.x-k8s.io/group-gang-scheduling-timeout: 2m"))
	r.awaitReason(rbg.ReasonInvalidSpec, "group-gang-scheduling-timeout")
	r.rollOut(roles...)
	r.AwaitGone(podGroupKind, "app")
	r.until("every pod has left", func() bool {
		return len(r.List("Pod", "pod-group.scheduling.sigs.k8s.io/name")) == 0 && len(r.List("Pod", "scheduling.x-k8s.io/pod-group=own")) == 2
	})
	assert.Empty(t, r.replacedSince(pods))
	assert.Equal(t, revisions, r.names(revisionKind))
}

func TestAGangCountsOnlyThePodsThatCanBeCreated(t *testing.T) {
	r := started(t)
	roles := func(replicas int, first string) string {
		return annotated(app(standalone("db", replicas, first), pairs("web", replicas, one, "dependencies: [db]")), gang)
	}
	r.Apply(roles(2, template("image: one", neverReady)))
	r.awaitMembers(2)
	r.awaitReason(rbg.ReasonRoleNotReady, "waits for db", "warning: the gang forms in waves")
	r.Apply(roles(2, one))
	r.awaitMembers(6)
	r.awaitSettled("app")
	r.Apply(roles(0, one))
	r.AwaitGone(podGroupKind, "app")
	r.awaitSettled("app")
}

func TestAForeignPodGroupIsLeftAlone(t *testing.T) {
	r := started(t)
	r.Apply("{apiVersion: "+schedulerPlugins+", kind: PodGroup, metadata: {name: app}, spec: {minMember: 9}}", annotated(app(standalone("web", 1, one)), gang))
	r.awaitReason(rbg.ReasonNameConflict, "PodGroup app")
	assert.Empty(t, r.names("Pod"))
	r.rollOut(standalone("web", 1, one))
	r.Apply(annotated(app(standalone("web", 1, one)), gang))
	r.awaitReason(rbg.ReasonNameConflict, "PodGroup app")
	assert.Empty(t, r.List("Pod", inGang))
	r.awaitSpec(podGroupKind, "app", "minMember:9 queue:default")
}

func TestAGroupThatCannotHaveItsPodGroupGivesUpNoPod(t *testing.T) {
	r := running(t, pairs("web", 1, one))
	r.awaitArmed("")
	before := r.uids("Pod")
	mend := r.failRequests(func(request *http.Request) bool { return strings.HasSuffix(request.URL.Path, "/podgroups") })
	r.Apply(annotated(app(pairs("web", 1, two, rolling("type: RecreatePod"))), gang))
	r.awaitReason(rbg.ReasonRoleNotReady, "writing its PodGroup")
	r.Apply("{apiVersion: " + schedulerPlugins + ", kind: PodGroup, metadata: {name: app}, spec: {minMember: 9}}")
	r.awaitReason(rbg.ReasonNameConflict, "PodGroup app")
	assert.Equal(t, before, r.uids("Pod"))
	assert.Nil(t, get[corev1.Pod](r, "app-web-0-0").DeletionTimestamp)

	mend()
	r.Delete(podGroupKind, "app")
	r.awaitReplaced(before, "app-web-0-0", "app-web-0-1")
}

func TestARestartIsReportedThoughThePodGroupIsRefused(t *testing.T) {
	r := running(t, pairs("web", 1, one))
	r.awaitArmed("")
	r.failRequests(func(request *http.Request) bool { return strings.HasSuffix(request.URL.Path, "/podgroups") })
	r.Apply(annotated(app(pairs("web", 1, one)), gang))
	r.awaitReason(rbg.ReasonRoleNotReady, "writing its PodGroup")
	r.crash(get[corev1.Pod](r, "app-web-0-1"))
	r.AwaitEvent("RecreatingInstance", "container main of pod app-web-0-1 restarted")
}

func TestAVolcanoGangWaitsForItsCRDAndThenWritesNothingMore(t *testing.T) {
	r := newRigAlone(t, sandbox.Options{})
	r.options.Volcano = true
	r.controller.Start()
	const priority = "rbg.workloads.x-k8s.io/group-gang-scheduling-volcano-priority: high"
	group := app(standalone("web", 2, one))
	r.Apply(annotated(group, gang, priority, "rbg.workloads.x-k8s.io/group-gang-scheduling-volcano-queue: gpu"), object("RoleBasedGroup", "other", "roles: ["+standalone("web", 1, one)+"]"))
	r.awaitSettled("other")
	r.awaitReason(rbg.ReasonPodGroupUnavailable, "podgroups.scheduling.volcano.sh")
	assert.Equal(t, []string{"other-web-0"}, r.names("Pod"))

	r.Apply(podGroupCRD(volcano))
	r.awaitSettled("app")
	r.awaitSpec(volcano+"/PodGroup", "app", "minMember:2 priorityClassName:high queue:gpu")
	assert.Equal(t, "app", get[corev1.Pod](r, "app-web-1").Annotations["scheduling.k8s.io/group-name"])

	r.Apply(annotated(group, gang, priority))
	r.awaitSpec(volcano+"/PodGroup", "app", "minMember:2 priorityClassName:high queue:default")
	r.awaitGroup("app", "has seen its annotations", func(group *rbg.RoleBasedGroup) bool { return len(group.Status.ObservedAnnotations) == 2 })
	r.assertARestartWritesNothing()
}

func TestTheGangSample(t *testing.T) {
	yaml := read(t, testenv.Shared(t, "rolegroups/scheduler-plugins-gang.yaml"))
	r := started(t)
	name := r.applyStrictly(yaml)[0]
	r.awaitSettled(name)
	r.awaitSpec(podGroupKind, name, "minMember:6 queue:default scheduleTimeoutSeconds:60")
	require.Len(t, r.List("Pod", strings.ReplaceAll(inGang, "=app", "="+name)), 6)
}
