package runners_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/testenv"
)

const (
	inContainerMode = inApp + ", containerMode: kubernetes, workVolumeClaimTemplate: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	roleKind        = "rbac.authorization.k8s.io/v1/Role"
	bindingKind     = "rbac.authorization.k8s.io/v1/RoleBinding"
)

// allowAccounts gives the controller its optional rights, in this namespace alone.
func (r *rig) allowAccounts() {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "config/deploy/runners/container-mode.yaml"))
	require.NoError(r.T, err)
	role, _, _ := strings.Cut(string(text), "---")
	r.Apply(role, `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: controller},
		roleRef: {kind: ClusterRole, name: crdlink-runners-container-mode}, subjects: [{kind: User, name: runners}]}`)
}

func (r *rig) mayExec(account string) bool {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + r.Namespace + ":" + account,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: r.Namespace, Verb: "create", Resource: "pods", Subresource: "exec"},
	}}
	require.NoError(r.T, r.client.Create(r.T.Context(), review))
	return review.Status.Allowed
}

// playHooks makes what container hooks would for a runner's job.
func (r *rig) playHooks(runner, name string) {
	metadata := fmt.Sprintf("metadata: {name: %s, labels: {runner-pod: %s}}", name, runner)
	const pod = "spec: {restartPolicy: Never, containers: [{name: job, image: job}]}"
	r.Apply("{apiVersion: v1, kind: Pod, "+metadata+", "+pod+"}", "{apiVersion: v1, kind: Secret, "+metadata+"}",
		"{apiVersion: batch/v1, kind: Job, "+metadata+", spec: {suspend: true, template: {"+pod+"}}}")
}

func TestAJobKeepsItsRightsAndPodsUntilItsRunnerHasStopped(t *testing.T) {
	r := simulated(t)
	r.Apply(solo(inContainerMode))
	r.awaitReason(runnerKind, "solo", "CreateFailed", "container-mode.yaml", "forbidden")
	r.allowAccounts()
	r.awaitReason(runnerKind, "solo", "Online")
	r.until("the account has its rights", func() bool { return r.mayExec("solo") })
	assert.True(t, metav1.IsControlledBy(r.Get("ServiceAccount", "solo"), r.runner("solo")))
	finish := r.occupy("solo")
	r.playHooks("solo", "own")
	r.playHooks("another", "foreign")

	require.NoError(t, r.client.Delete(t.Context(), r.runner("solo"), client.PropagationPolicy(metav1.DeletePropagationForeground)))
	r.Await(runnerKind, "solo", func(runner *unstructured.Unstructured) bool { return len(runner.GetFinalizers()) == 1 })
	r.awaitRequests(fakegithub.DeleteRunner, 2)
	assert.True(t, r.mayExec("solo"))
	r.requireAlive("own")

	finish()
	r.awaitRemoved("solo")
	for _, kind := range []string{"Pod", "Secret", "Job"} {
		r.AwaitGone(kind, "own")
		assert.Equal(t, []string{"foreign"}, r.names(kind), kind)
	}
	for _, kind := range []string{"ServiceAccount", roleKind, bindingKind} {
		assert.Nil(t, r.Get(kind, "solo"), kind)
	}
	r.AwaitGone(claimKind, "solo-work")
}

func TestAStrangersAccountGetsNoRightsAndIsNotDeleted(t *testing.T) {
	r := simulated(t)
	r.allowAccounts()
	r.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: solo}}", solo(inContainerMode))
	r.awaitReason(runnerKind, "solo", "CreateFailed", "already exists, and is not this runner's")
	assert.Nil(t, r.Get(bindingKind, "solo"))
	r.Delete(runnerKind, "solo")
	r.AwaitGone(runnerKind, "solo")
	assert.NotNil(t, r.Get("ServiceAccount", "solo"))
	assert.Nil(t, r.Get(roleKind, "solo"))
}

func TestACleanUpThatFailsKeepsThePodAndSaysWhy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var refuse atomic.Bool
	refuse.Store(true)
	r.controller.Wrap = func(next http.RoundTripper) http.RoundTripper {
		return testenv.RoundTripper(func(request *http.Request) (*http.Response, error) {
			if refuse.Load() && request.Method == http.MethodDelete && strings.Contains(request.URL.Path, "/secrets/") {
				return nil, errors.New("out of order")
			}
			return next.RoundTrip(request)
		})
	}
	r.start().simulate().Apply(runnerSet(1, inContainerMode+", serviceAccountName: default"))
	name := r.awaitPoolOf(runnerSetKind, 1)[0]
	assert.Equal(t, []string{"default"}, r.names("ServiceAccount"))
	r.playHooks(name, "own")
	r.occupy(name)()
	r.awaitReason(runnerSetKind, "pool", "Available", "not removed yet: runner "+name, "deleting the Secrets", "out of order")
	assert.True(t, slices.Contains(r.pod(name).Finalizers, "actions.summerwind.dev/linked-resources"))

	refuse.Store(false)
	r.awaitRemoved(name)
	assert.Empty(t, r.names("Secret"))
}
