package runnerpod

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

const (
	// LinkedFinalizer keeps a pod until what its container hooks made has been deleted.
	LinkedFinalizer = "actions.summerwind.dev/linked-resources"
	// LinkedLabel is on what the hooks make, with the name of the runner's pod.
	LinkedLabel = "runner-pod"

	hooksVariable = "ACTIONS_RUNNER_CONTAINER_HOOKS"
)

// InContainerMode reports whether a job's containers run as pods.
func InContainerMode(spec *v1alpha1.RunnerSpec) bool {
	return spec.ContainerMode == v1alpha1.ContainerModeKubernetes
}

func hooksEnv(spec *v1alpha1.RunnerSpec) []corev1.EnvVar {
	if !InContainerMode(spec) {
		return nil
	}
	fromPod := func(name, field string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}}}
	}
	sameNode := slices.Contains(spec.WorkVolumeClaimTemplate.AccessModes, corev1.ReadWriteOnce)
	return []corev1.EnvVar{
		literal(hooksVariable, runnerHome+"/k8s/index.js"),
		fromPod("ACTIONS_RUNNER_POD_NAME", "metadata.name"),
		fromPod("ACTIONS_RUNNER_JOB_NAMESPACE", "metadata.namespace"),
		literal("ACTIONS_RUNNER_REQUIRE_SAME_NODE", strconv.FormatBool(sameNode)),
	}
}

// NeedsAccount reports whether the controller has to give a runner the rights that the hooks use.
func NeedsAccount(spec *v1alpha1.RunnerSpec) bool {
	return InContainerMode(spec) && spec.ServiceAccountName == "" && spec.FromRunnerSet == nil
}

// Account returns a runner's Role, ServiceAccount and RoleBinding. The binding is last, as it must not be made
// unless the other two are the runner's own.
func Account(runner client.ObjectKey) []client.Object {
	meta := metav1.ObjectMeta{Namespace: runner.Namespace, Name: runner.Name}
	manage := []string{"get", "list", "create", "delete"}
	return []client.Object{
		&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"pods", "secrets"}, Verbs: manage},
			{APIGroups: []string{"batch"}, Resources: []string{"jobs"}, Verbs: manage},
			{APIGroups: []string{""}, Resources: []string{"pods/exec"}, Verbs: []string{"get", "create"}},
			{APIGroups: []string{""}, Resources: []string{"pods/log"}, Verbs: []string{"get", "list", "watch"}},
		}},
		&corev1.ServiceAccount{ObjectMeta: meta},
		&rbacv1.RoleBinding{
			ObjectMeta: meta,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: runner.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: runner.Namespace, Name: runner.Name}},
		},
	}
}
