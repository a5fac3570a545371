package runners_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/testenv"
)

const (
	runnerKind     = "actions.summerwind.dev/v1alpha1/Runner"
	setKind        = "actions.summerwind.dev/v1alpha1/RunnerReplicaSet"
	runnerSetKind  = "actions.summerwind.dev/v1alpha1/RunnerSet"
	deploymentKind = "actions.summerwind.dev/v1alpha1/RunnerDeployment"

	inApp         = "repository: acme/app"
	unschedulable = inApp + ", nodeSelector: {disk: none}"
)

func object(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: actions.summerwind.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
}

// solo is the Runner of that name.
func solo(spec string) string { return object("Runner", "solo", spec) }

// pool is the RunnerDeployment of that name. The annotations are for its simulated pods.
func pool(replicas int, spec string, annotations ...string) string {
	return object("RunnerDeployment", "pool", fmt.Sprintf("replicas: %d, template: {metadata: {annotations: {team: ci, %s}}, spec: {%s}}", replicas, strings.Join(annotations, ","), spec))
}

// runnerSet is the RunnerSet that is called pool.
func runnerSet(replicas int, spec string) string {
	if !strings.Contains(spec, "template:") {
		spec += ", template: {}"
	}
	return object("RunnerSet", "pool", fmt.Sprintf("replicas: %d, %s", replicas, spec))
}

func (r *rig) until(what string, holds func() bool) {
	r.T.Helper()
	testenv.Until(r.T, what, holds)
}

func typed[T any](r *rig, object *unstructured.Unstructured) *T {
	require.NotNil(r.T, object, "the object does not exist")
	result := new(T)
	require.NoError(r.T, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, result))
	return result
}

func (r *rig) runner(name string) *v1alpha1.Runner {
	return typed[v1alpha1.Runner](r, r.Get(runnerKind, name))
}

func (r *rig) pod(name string) *corev1.Pod { return typed[corev1.Pod](r, r.Await("Pod", name)) }

func (r *rig) pool() *v1alpha1.RunnerDeployment {
	return typed[v1alpha1.RunnerDeployment](r, r.Get(deploymentKind, "pool"))
}

func (r *rig) runners() []v1alpha1.Runner {
	var list v1alpha1.RunnerList
	require.NoError(r.T, r.client.List(context.Background(), &list, client.InNamespace(r.Namespace)))
	return list.Items
}

func (r *rig) names(kind string) (names []string) {
	for _, object := range r.List(kind, "") {
		names = append(names, object.GetName())
	}
	return names
}

// awaitCount returns the names once there are that many.
func (r *rig) awaitCount(kind string, count int) (names []string) {
	r.T.Helper()
	r.until(fmt.Sprint("there are ", count, " of ", kind), func() bool {
		names = r.names(kind)
		return len(names) == count
	})
	return names
}

// awaitReason waits until the Ready condition of the current generation has a reason, and these parts in its message.
func (r *rig) awaitReason(kind, name, reason string, parts ...string) (conditions []metav1.Condition) {
	r.T.Helper()
	r.until(fmt.Sprint(name, " says ", reason, parts), func() bool {
		current := typed[struct {
			Metadata metav1.ObjectMeta    `json:"metadata"`
			Status   v1alpha1.Observation `json:"status"`
		}](r, r.Await(kind, name))
		conditions = current.Status.Conditions
		ready, generation := meta.FindStatusCondition(conditions, "Ready"), current.Metadata.Generation
		return ready != nil && ready.Reason == reason && ready.ObservedGeneration == generation && current.Status.ObservedGeneration == generation &&
			(ready.Status == metav1.ConditionTrue) == (reason == "Available" || reason == "Online") &&
			!slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(ready.Message, part) })
	})
	return conditions
}

func (r *rig) awaitPool(replicas int) []string {
	r.T.Helper()
	return r.awaitPoolOf(deploymentKind, replicas)
}

func (r *rig) awaitPoolOf(kind string, replicas int) []string {
	r.T.Helper()
	r.awaitReason(kind, "pool", "Available", fmt.Sprintf("%d of %d", replicas, replicas))
	return r.awaitCount(runnerKind, replicas)
}

func (r *rig) awaitState(name string, state v1alpha1.RunnerState) {
	r.T.Helper()
	r.until(fmt.Sprint(name, " is ", state), func() bool { return r.runner(name).Status.State == state })
}

func (r *rig) awaitEvent(reason, part string) {
	r.T.Helper()
	r.until("there is an event "+reason+" with "+part, func() bool {
		return slices.ContainsFunc(r.List("Event", ""), func(event unstructured.Unstructured) bool {
			return event.Object["reason"] == reason && strings.Contains(fmt.Sprint(event.Object["message"]), part)
		})
	})
}

// awaitRequests waits for more requests, which shows that the controller has had its chances to do what it must not.
func (r *rig) awaitRequests(route fakegithub.Route, more int) {
	r.T.Helper()
	want := r.hub.Usage().Requests[route] + more
	r.until(fmt.Sprint(more, " more of ", route), func() bool { return r.hub.Usage().Requests[route] >= want })
}

// register plays a runner's process, and waits until the controller has seen it online.
func (r *rig) register(name string) fakegithub.Runner {
	r.T.Helper()
	r.awaitReason(runnerKind, name, "Registering")
	runner, err := r.hub.Register(fakegithub.Runner{Scope: app, Name: name})
	require.NoError(r.T, err)
	r.awaitReason(runnerKind, name, "Online")
	return runner
}

func (r *rig) registered(name string) bool {
	return slices.ContainsFunc(r.hub.Runners(app), func(runner fakegithub.Runner) bool { return runner.Name == name })
}

func (r *rig) occupy(name string) (finish func()) {
	job, err := r.hub.Occupy(app, name)
	require.NoError(r.T, err)
	return func() { require.NoError(r.T, r.hub.FinishJob(job.ID)) }
}

// exit ends the runner container, and leaves any sidecar running.
func (r *rig) exit(name string, code int) {
	r.Patch("Pod", name, fmt.Sprintf(`{"metadata": {"annotations": {"crdlink.dev/simulate-containers": "runner", "crdlink.dev/simulate-exit-code": "%d"}}}`, code))
}

func (r *rig) requireAlive(name string) {
	r.T.Helper()
	pod := r.Get("Pod", name)
	require.NotNil(r.T, pod, "pod %s has gone", name)
	require.Nil(r.T, pod.GetDeletionTimestamp(), "pod %s is being deleted", name)
}

// awaitRemoved checks that nothing outlasts the Runner.
func (r *rig) awaitRemoved(name string) {
	r.T.Helper()
	r.AwaitGone(runnerKind, name)
	require.Nil(r.T, r.Get("Pod", name))
	require.False(r.T, r.registered(name), "the registration has leaked")
}

func (r *rig) awaitNewPod(old *corev1.Pod) *corev1.Pod {
	r.T.Helper()
	return typed[corev1.Pod](r, r.Await("Pod", old.Name, func(pod *unstructured.Unstructured) bool { return pod.GetUID() != old.UID }))
}

func tokenIn(pod *corev1.Pod) string {
	env := pod.Spec.Containers[0].Env
	return env[slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == "RUNNER_TOKEN" })].Value
}
