package rolegroups_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
	"github.com/crdlink/crdlink/internal/testenv"
)

const (
	groupKind    = "workloads.x-k8s.io/v1alpha2/RoleBasedGroup"
	adapterKind  = "workloads.x-k8s.io/v1alpha2/RoleBasedGroupScalingAdapter"
	revisionKind = "apps/v1/ControllerRevision"
)

func object(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: workloads.x-k8s.io/v1alpha2, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
}

// app is the group of that name.
func app(roles ...string) string {
	return object("RoleBasedGroup", "app", "roles: ["+strings.Join(roles, ", ")+"]")
}

// template takes the fields of its one container, and any annotations.
func template(container string, annotations ...string) string {
	return fmt.Sprintf("template: {metadata: {annotations: {%s}}, spec: {containers: [{name: main, %s}]}}", strings.Join(annotations, ", "), container)
}

var one, two = template("image: one"), template("image: two")

func role(name string, replicas int, fields ...string) string {
	return fmt.Sprintf("{name: %s, replicas: %d, %s}", name, replicas, strings.Join(fields, ", "))
}

func standalone(name string, replicas int, pattern string, fields ...string) string {
	return role(name, replicas, append(fields, "standalonePattern: {"+pattern+"}")...)
}

// pairs has a leader and one worker in each instance.
func pairs(name string, replicas int, pattern string, fields ...string) string {
	return role(name, replicas, append(fields, "leaderWorkerPattern: {size: 2, "+pattern+"}")...)
}

func rolling(fields string) string { return "rolloutStrategy: {rollingUpdate: {" + fields + "}}" }

func (r *rig) until(what string, holds func() bool) {
	r.T.Helper()
	testenv.Until(r.T, what, holds)
}

func (r *rig) list(list client.ObjectList, options ...client.ListOption) client.ObjectList {
	require.NoError(r.T, r.client.List(context.Background(), list, append(options, client.InNamespace(r.Namespace))...))
	return list
}

func get[T any, P interface {
	*T
	client.Object
}](r *rig, name string) P {
	r.T.Helper()
	object := P(new(T))
	require.NoError(r.T, r.client.Get(context.Background(), client.ObjectKey{Namespace: r.Namespace, Name: name}, object))
	return object
}

// uids holds, by name, the objects of a kind that a group made.
func (r *rig) uids(kind string) map[string]types.UID {
	uids := map[string]types.UID{}
	for _, object := range r.List(kind, rbg.GroupNameLabel) {
		uids[object.GetName()] = object.GetUID()
	}
	return uids
}

func (r *rig) names(kind string) []string { return slices.Sorted(maps.Keys(r.uids(kind))) }

func (r *rig) awaitNames(kind string, names ...string) {
	r.T.Helper()
	r.until(fmt.Sprint("the objects of ", kind, " are ", names), func() bool { return slices.Equal(r.names(kind), names) })
}

// replacedSince names the pods that have gone or have another UID.
func (r *rig) replacedSince(before map[string]types.UID) []string {
	now := r.uids("Pod")
	return slices.DeleteFunc(slices.Sorted(maps.Keys(before)), func(name string) bool { return now[name] == before[name] })
}

func (r *rig) awaitReplaced(before map[string]types.UID, names ...string) {
	r.T.Helper()
	for _, name := range names {
		r.Await("Pod", name, func(pod *unstructured.Unstructured) bool { return pod.GetUID() != before[name] }, testenv.HasCondition("Ready", "True"))
	}
	r.awaitSettled("app")
	require.Equal(r.T, names, r.replacedSince(before))
}

// says reports whether a condition of the current generation has a reason, and these parts in its message.
func says(group *rbg.RoleBasedGroup, reason string, parts ...string) bool {
	return observes(group.Generation, rbg.Observation{ObservedGeneration: group.Status.ObservedGeneration, Conditions: group.Status.Conditions}, reason, parts...)
}

func observes(generation int64, status rbg.Observation, reason string, parts ...string) bool {
	return status.ObservedGeneration == generation && slices.ContainsFunc(status.Conditions, func(c metav1.Condition) bool {
		return c.Reason == reason && c.ObservedGeneration == generation &&
			!slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(c.Message, part) })
	})
}

func (r *rig) awaitGroup(name, what string, holds func(*rbg.RoleBasedGroup) bool) (group *rbg.RoleBasedGroup) {
	r.T.Helper()
	r.until(name+" "+what, func() bool {
		group = get[rbg.RoleBasedGroup](r, name)
		return holds(group)
	})
	return group
}

func (r *rig) awaitReason(reason string, parts ...string) *rbg.RoleBasedGroup {
	r.T.Helper()
	return r.awaitGroup("app", fmt.Sprint("says ", reason, parts), func(group *rbg.RoleBasedGroup) bool { return says(group, reason, parts...) })
}

func (r *rig) awaitSettled(name string) *rbg.RoleBasedGroup {
	r.T.Helper()
	return r.awaitGroup(name, "is ready and up to date", func(group *rbg.RoleBasedGroup) bool {
		return slices.Equal(group.Status.ObservedAnnotations, desired.OfAPI(group.Annotations)) && says(group, rbg.ReasonAllRolesReady) && says(group, rbg.ReasonUpToDate) && meta.IsStatusConditionTrue(group.Status.Conditions, rbg.ConditionReady)
	})
}

func (r *rig) rollOut(roles ...string) *rbg.RoleBasedGroup {
	r.T.Helper()
	r.Apply(app(roles...))
	return r.awaitSettled("app")
}

// awaitArmed waits until a failure of these pods would count against their instances.
func (r *rig) awaitArmed(selector string) {
	r.T.Helper()
	r.until("the pods have their restart baselines", func() bool {
		return !slices.ContainsFunc(r.List("Pod", selector), func(pod unstructured.Unstructured) bool {
			return !strings.Contains(fmt.Sprint(pod.GetAnnotations()), "restart-baseline")
		})
	})
}

// crash has a pod's container exit until mend is called. The pod may be replaced at any time.
func (r *rig) crash(pod *corev1.Pod) (mend func()) {
	annotate := func(value string) {
		patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": {"crdlink.dev/simulate-crash-loop": %s}}}`, pod.UID, value)
		_ = r.client.Patch(context.Background(), pod.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
	}
	annotate(`"true"`)
	return func() { annotate("null") }
}

// counts gives each role's existing, ready and updated instances.
func counts(group *rbg.RoleBasedGroup) (roles []string) {
	for _, role := range group.Status.RoleStatuses {
		roles = append(roles, fmt.Sprint(role.Name, " ", role.Replicas, role.ReadyReplicas, role.UpdatedReplicas))
	}
	return roles
}

// neverReady is an annotation for a template.
const neverReady = "crdlink.dev/simulate-start-delay: 1h"

// assertARestartWritesNothing counts on a new group being reconciled after those that the controller finds at its start.
func (r *rig) assertARestartWritesNothing() {
	var writes atomic.Int32
	r.controller.Stop()
	r.failRequests(func(request *http.Request) bool {
		if request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/app") && !strings.Contains(request.URL.Path, "/apps/") {
			writes.Add(1)
		}
		return false
	})
	r.controller.Start()
	r.Apply(object("RoleBasedGroup", "later", "roles: ["+standalone("web", 1, one)+"]"))
	r.awaitSettled("later")
	assert.Zero(r.T, writes.Load())
}
