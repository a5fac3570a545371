package rolegroups_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/testenv"
)

func variable(pod *corev1.Pod, name string) string {
	env := pod.Spec.Containers[0].Env
	if i := slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return env[i].Value
	}
	return ""
}

func withPort(container, scope string) string {
	return template(container, fmt.Sprintf(`rolebasedgroup.workloads.x-k8s.io/port-allocator: '{"allocations": [{"name": "grpc", "env": "PORT", "annotationKey": "port", "scope": %q}]}'`, scope))
}

func (r *rig) ports() map[string]string {
	ports := map[string]string{}
	for _, pod := range r.list(&corev1.PodList{}).(*corev1.PodList).Items {
		ports[pod.Name] = variable(&pod, "PORT")
		assert.Equal(r.T, ports[pod.Name], pod.Annotations["port"])
	}
	return ports
}

func TestAPortOutlastsRecreationAndTheLossOfItsRecord(t *testing.T) {
	roles := func(container string) []string {
		return []string{standalone("own", 2, withPort(container, "PodScoped")), standalone("shared", 2, withPort(container, "RoleScoped"))}
	}
	r := running(t, roles("image: one")...)
	ports := r.ports()
	assert.Equal(t, ports["app-shared-0"], ports["app-shared-1"])
	assert.Len(t, sets.New(slices.Collect(maps.Values(ports))...), 3)
	assert.Regexp(t, `^3[0-4]\d{3}$`, ports["app-own-0"])

	r.controller.Stop()
	r.Patch(groupKind, "app", `{"status": null}`, "status")
	r.controller.Start()
	r.awaitSettled("app")
	before := r.uids("Pod")
	r.rollOut(roles("image: one, args: [new]")...)
	assert.Len(t, r.replacedSince(before), 4)
	assert.Equal(t, ports, r.ports())
}

func TestGroupsShareNoPortAndWaitForAFreeOne(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.options.PortCount = 6
	r.controller.Start()
	roles := ofRoles(standalone("web", 2, withPort("image: one", "PodScoped")))
	r.Apply(set(3, roles))
	r.awaitSet(rbg.ReasonAllReplicasReady)
	assert.ElementsMatch(t, strings.Fields("30000 30001 30002 30003 30004 30005"), slices.Collect(maps.Values(r.ports())))

	r.Apply(app(standalone("web", 1, withPort("image: one", "PodScoped"))))
	r.awaitReason(rbg.ReasonPortsExhausted, "30000 to 30005")
	assert.Nil(t, r.Get("Pod", "app-web-0"))
	r.Apply(set(2, roles))
	r.awaitSettled("app")

	before := r.uids("Pod")
	const twoMore = `rolebasedgroup.workloads.x-k8s.io/port-allocator: '{"allocations": [{"name": "a", "env": "A"}, {"name": "b", "env": "B"}]}'`
	r.Apply(app(standalone("web", 1, template("image: one", twoMore))))
	r.awaitReason(rbg.ReasonPortsExhausted)
	assert.Nil(t, get[corev1.Pod](r, "app-web-0").DeletionTimestamp)
	assert.Empty(t, r.replacedSince(before))

	r.options.PortCount = 0
	r.controller.Start()
	r.awaitReason(rbg.ReasonInvalidSpec, "--enable-port-allocator")
}

func TestAComponentWaitsForAnotherAndTheMessageNamesIt(t *testing.T) {
	r := started(t)
	parts := func(first string) string {
		later := template("image: one", `rolebasedgroup.workloads.x-k8s.io/component-depends-on: '{"startAfter": ["db"]}'`)
		return role("parts", 1, "components: [{name: web, "+later+"}, {name: db, "+first+"}]")
	}
	r.Apply(app(parts(template("image: one", neverReady))))
	r.awaitReason(rbg.ReasonRoleNotReady, "pod app-parts-0-web-0 waits for component db")
	assert.Equal(t, []string{"app-parts-0-db-0"}, r.names("Pod"))
	r.rollOut(parts(one))

	r.Patch("Pod", "app-parts-0-web-0", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	r.rollOut(standalone("other", 1, one))
	assert.NotNil(t, get[corev1.Pod](r, "app-parts-0-web-0").DeletionTimestamp)
	assert.Nil(t, get[corev1.Pod](r, "app-parts-0-db-0").DeletionTimestamp)
	r.Patch("Pod", "app-parts-0-web-0", `{"metadata": {"finalizers": null}}`)
	r.awaitNames("Pod", "app-other-0")
}

func TestAServiceOfTheUsersThatSelectsNoPodIsNamed(t *testing.T) {
	r := started(t)
	r.Apply("{apiVersion: v1, kind: Service, metadata: {name: s-app-web}, spec: {clusterIP: None, selector: {group: app}}}")
	r.Apply(app(standalone("web", 1, one)))
	r.awaitReason(rbg.ReasonAllRolesReady, "warning: role web: Service s-app-web selects none of its pods")
}

func TestTheDiscoverySample(t *testing.T) {
	yaml := read(t, testenv.Shared(t, "rolegroups/custom-components-ordered-discovery.yaml"))
	r := started(t)
	history := record[*corev1.Pod](r, &corev1.PodList{})
	r.applyStrictly(yaml)
	r.awaitSettled("pd-server")
	pod := func(name string) *corev1.Pod { return get[corev1.Pod](r, "pd-server-prefill-0-"+name) }
	router := pod("router-0")
	ports := []string{variable(pod("leader-0"), "LEADER_GRPC_PORT"), variable(pod("worker-0"), "WORKER_GRPC_PORT"), variable(pod("worker-1"), "WORKER_GRPC_PORT")}
	assert.Len(t, sets.New(ports...), 3)
	told := []string{variable(router, "LEADER_GRPC_PORT"), variable(router, "WORKER_0_GRPC_PORT"), variable(router, "WORKER_1_GRPC_PORT")}
	assert.Equal(t, ports, told)
	for name, target := range map[string]string{"LEADER_ADDR": "leader-0", "WORKER_0_ADDR": "worker-0", "WORKER_1_ADDR": "worker-1"} {
		assert.Equal(t, "pd-server-prefill-0-"+target+".s-pd-server-prefill."+r.Namespace+".svc.cluster.local", variable(router, name))
	}
	assert.NotContains(t, router.Annotations, "rolebasedgroup.workloads.x-k8s.io/component-discovery")

	r.applyStrictly(strings.Replace(yaml, "replicas: 1", "replicas: 0", 1))
	r.awaitNames("Pod")
	var versions []version[*corev1.Pod]
	r.until("the watch has seen them go", func() bool {
		versions = history.all()
		return len(slices.DeleteFunc(slices.Clone(versions), func(v version[*corev1.Pod]) bool { return !v.deleted })) == 4
	})
	running := sets.New[string]()
	routerGone := false
	for _, v := range versions {
		if v.object.Name == router.Name {
			require.Len(t, running, 3, "the router was created too soon")
			routerGone = v.deleted
			continue
		}
		if v.object.Status.Phase == corev1.PodRunning {
			running.Insert(v.object.Name)
		}
		require.True(t, v.object.DeletionTimestamp == nil || routerGone, "%s was deleted before the router had gone", v.object.Name)
	}
}
