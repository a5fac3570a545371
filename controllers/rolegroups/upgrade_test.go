package rolegroups_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/sandbox"
)

// The first release ignored the annotation, and left revisions as these are once they have lost their mark.
func TestWhatTheFirstReleaseIgnoredRestartsNoPodUntilItsRoleChanges(t *testing.T) {
	// Other tests' controllers would write the profile's status too.
	r := newRigAlone(t, sandbox.Options{})
	r.controller.Start()
	r.rollOut(standalone("web", 1, one))
	r.applyProfile("NoUpdate", "image: first", rbg.ReasonValid)
	before := r.uids("Pod")
	r.controller.Stop()
	r.Patch(revisionKind, r.names(revisionKind)[0], `{"metadata": {"annotations": null}}`)
	const zone = "rbg.workloads.x-k8s.io/group-exclusive-topology: kubernetes.io/os"
	r.Apply(annotated(app(standalone("web", 1, one, profiled)), zone))
	r.controller.Start()
	r.awaitReason(rbg.ReasonAllRolesReady, "warning: role web: its pods are from a release that ignored")
	r.applyProfile("NoUpdate", "image: second", rbg.ReasonValid)
	r.awaitSettled("app")
	r.assertARestartWritesNothing()
	assert.Empty(t, r.replacedSince(before))

	r.Apply(annotated(app(standalone("web", 1, two, profiled)), zone))
	r.awaitReplaced(before, "app-web-0")
	assert.NotContains(t, fmt.Sprint(r.awaitSettled("app").Status.Conditions), "warning")
}

func TestAStatusOfTheFirstReleaseGetsItsObservedAnnotations(t *testing.T) {
	r := running(t, standalone("web", 1, one))
	r.Patch(groupKind, "app", `{"status": {"observedAnnotations": null}}`, "status")
	r.awaitGroup("app", "has the list again", func(group *rbg.RoleBasedGroup) bool { return group.Status.ObservedAnnotations != nil })
}

// These stand in for what the rbg project's controller leaves.
func TestAnotherControllersGroupIsTakenOverOnceItsPodsAreDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Apply(app(standalone("web", 1, one)))
	labels := "labels: {" + rbg.GroupNameLabel + ": app}"
	owner := fmt.Sprintf("ownerReferences: [{apiVersion: workloads.x-k8s.io/v1alpha2, kind: RoleBasedGroup, name: app, uid: %s, controller: true}]", r.Get(groupKind, "app").GetUID())
	r.Apply("{apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: app-1, "+labels+", "+owner+"}, revision: 1, data: {spec: {roles: []}}}",
		"{apiVersion: v1, kind: Pod, metadata: {name: app-web-0, "+labels+"}, spec: {containers: [{name: main, image: one}]}}")
	before := r.uids("Pod")
	r.controller.Start()
	r.awaitReason(rbg.ReasonNameConflict, "Pod app-web-0")
	assert.Empty(t, r.replacedSince(before))
	r.Delete("Pod", "app-web-0")
	r.awaitSettled("app")
}

func TestAWarningShowsWhileTheGroupIsNotReady(t *testing.T) {
	r := started(t)
	r.Apply(app(standalone("web", 1, template("image: one", neverReady), "workload: {kind: StatefulSet}")))
	r.awaitReason(rbg.ReasonRoleNotReady, "role web has 0/1 ready", "warning: role web: workload is ignored")
}
