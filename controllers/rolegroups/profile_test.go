package rolegroups_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

const (
	profileKind = "workloads.x-k8s.io/v1alpha2/ClusterEngineRuntimeProfile"
	profiled    = "engineRuntimes: [{profileName: NAMESPACE}]"
)

// applyProfile returns once the profile's status has a reason.
func (r *rig) applyProfile(strategy, container, reason string) {
	r.T.Helper()
	r.Apply(object("ClusterEngineRuntimeProfile", "NAMESPACE", fmt.Sprintf("updateStrategy: %s, containers: [{name: monitor, %s}]", strategy, container)))
	r.awaitProfile(reason)
}

func (r *rig) awaitProfile(reason string) {
	r.T.Helper()
	r.until("the profile says "+reason, func() bool {
		var profile rbg.ClusterEngineRuntimeProfile
		require.NoError(r.T, r.client.Get(r.T.Context(), client.ObjectKey{Name: r.Namespace}, &profile))
		return observes(profile.Generation, profile.Status, reason)
	})
}

func (r *rig) monitorOf(pod string) string { return get[corev1.Pod](r, pod).Spec.Containers[1].Image }

// awaitNewPod does not wait for the group to settle, as awaitReplaced does.
func (r *rig) awaitNewPod(before map[string]types.UID, name string) {
	r.T.Helper()
	r.Await("Pod", name, func(pod *unstructured.Unstructured) bool { return pod.GetUID() != before[name] })
}

func TestAProfileReachesItsRolesAsItsStrategySays(t *testing.T) {
	// Other tests' controllers would write the profile's status too.
	r := newRigAlone(t, sandbox.Options{})
	r.controller.Start()
	web := standalone("web", 1, one, profiled)
	r.Apply(app(web, standalone("other", 1, one)))
	r.awaitReason(rbg.ReasonProfileNotFound, r.Namespace)
	r.awaitNames("Pod", "app-other-0")
	r.applyProfile("RollingUpdate", "image: first", rbg.ReasonValid)
	r.awaitSettled("app")
	pods := r.uids("Pod")

	// By the time that the profile is ready, the group no longer says that it is up to date.
	r.applyProfile("RollingUpdate", "image: second", rbg.ReasonValid)
	r.awaitSettled("app")
	assert.Equal(t, "second", r.monitorOf("app-web-0"))
	assert.Empty(t, r.replacedSince(pods))

	r.applyProfile("RollingUpdate", "image: second, volumeMounts: [{name: absent, mountPath: /a}]", rbg.ReasonValid)
	r.awaitReason(rbg.ReasonProfileNotFound, "with ClusterEngineRuntimeProfile "+r.Namespace, "volumeMounts[0].name")
	r.Delete("Pod", "app-other-0")
	r.awaitNewPod(pods, "app-other-0")

	r.applyProfile("NoUpdate", "image: third", rbg.ReasonValid)
	r.awaitReason(rbg.ReasonAllRolesReady, "warning: role web: it keeps an earlier version of profile")
	r.controller.Start()
	r.rollOut(standalone("web", 2, one, profiled))
	assert.Equal(t, []string{"second", "second"}, []string{r.monitorOf("app-web-0"), r.monitorOf("app-web-1")})
	r.rollOut(standalone("web", 2, two, profiled))
	assert.Equal(t, "third", r.monitorOf("app-web-0"))

	r.applyProfile("NoUpdate", "imagePulPolicy: Always", rbg.ReasonInvalidSpec)
	r.awaitReason(rbg.ReasonProfileNotFound, "imagePulPolicy")
	r.Delete(profileKind, "NAMESPACE")
	r.Apply(app(standalone("web", 2, one, profiled)))
	r.awaitReason(rbg.ReasonProfileNotFound, "there is no")
	before := r.uids("Pod")
	r.Delete("Pod", "app-web-1")
	r.awaitNewPod(before, "app-web-1")
	assert.Equal(t, []string{"two", "third"}, []string{get[corev1.Pod](r, "app-web-1").Spec.Containers[0].Image, r.monitorOf("app-web-1")})
}

func TestAProfileStopsWaitingForAGroupThatIsDeleted(t *testing.T) {
	r := newRigAlone(t, sandbox.Options{})
	r.controller.Start()
	r.applyProfile("RollingUpdate", "image: first", rbg.ReasonValid)
	r.rollOut(standalone("web", 1, one, profiled))
	var refusals atomic.Int32
	r.failRequests(func(request *http.Request) bool {
		ofStatus := strings.HasSuffix(request.URL.Path, "/rolebasedgroups/app/status")
		if ofStatus {
			refusals.Add(1)
		}
		return ofStatus
	})
	r.Apply(object("ClusterEngineRuntimeProfile", "NAMESPACE", "updateStrategy: RollingUpdate, containers: [{name: monitor, image: second}]"))
	r.until("the group has failed to follow", func() bool { return refusals.Load() > 2 })
	var profile rbg.ClusterEngineRuntimeProfile
	require.NoError(t, r.client.Get(t.Context(), client.ObjectKey{Name: r.Namespace}, &profile))
	assert.False(t, observes(profile.Generation, profile.Status, rbg.ReasonValid))

	r.Delete("workloads.x-k8s.io/v1alpha2/RoleBasedGroup", "app")
	r.awaitProfile(rbg.ReasonValid)
}

func TestTheProfileSample(t *testing.T) {
	yaml := read(t, testenv.Shared(t, "rolegroups/engine-runtime-profile.yaml"))
	r := started(t)
	r.awaitSettled(r.applyStrictly(yaml)[0])
	pods := r.list(&corev1.PodList{}).(*corev1.PodList).Items
	require.Len(t, pods, 6)
	for _, pod := range pods {
		assert.Equal(t, []string{"gpu-driver-init", "gpu-monitor", "gpu-lib"}, []string{pod.Spec.InitContainers[0].Name, pod.Spec.Containers[1].Name, pod.Spec.Volumes[0].Name})
		assert.Contains(t, pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "gpu-lib", MountPath: "/usr/local/lib/gpu"})
	}
}
