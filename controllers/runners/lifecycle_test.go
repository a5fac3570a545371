package runners_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/testenv"
)

const fromSecret = ", githubAPICredentialsFrom: {secretRef: {name: github}}"

func secret(token string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: github}, stringData: {github_token: %s}}", token)
}

func TestSampleManifestsRun(t *testing.T) {
	r := simulated(t)
	for _, name := range []string{"runner", "runnerreplicaset", "runnerdeployment"} {
		r.applyFile(testenv.Shared(t, "runners/actions_v1alpha1_"+name+".yaml"))
	}
	for kind, reason := range map[string]string{runnerKind: "Online", setKind: "Available", deploymentKind: "Available"} {
		r.awaitReason(kind, "summerwind-actions-runner-controller", reason)
	}
	assert.Len(t, r.hub.Runners(github.Scope{Repository: "actions/actions-runner-controller"}), 5)
}

func TestEveryScopeRegistersUnderTheRunnersName(t *testing.T) {
	r := simulated(t)
	for spec, scope := range map[string]github.Scope{inApp: app, "organization: acme": {Organization: "acme"}, "enterprise: corp": {Enterprise: "corp"}} {
		name, _, _ := strings.Cut(spec, ":")
		r.Apply(object("Runner", name, spec+", labels: [gpu], containers: [{name: runner, image: own, env: [{name: A, value: b}]}], ephemeralContainers: [{name: debug}]"))
		r.awaitReason(runnerKind, name, "Online")
		registered := r.hub.Runners(scope)[0]
		runner := r.runner(name)
		pod := r.pod(name)
		assert.Equal(t, []any{name, []string{"gpu"}}, []any{registered.Name, registered.Labels})
		assert.Equal(t, fmt.Sprint(registered.ID), pod.Annotations["actions-runner/id"])
		assert.True(t, metav1.IsControlledBy(pod, runner))
		assert.Equal(t, []string{"runner.actions.summerwind.dev"}, runner.Finalizers)
		assert.Equal(t, []any{"Running", true, v1alpha1.Scope(scope)}, []any{runner.Status.Phase, runner.Status.Ready, runner.Status.Registration.Scope})
	}
	r.awaitEvent("EphemeralContainersOmitted", "left out")
}

func TestAtRestOneListingServesAllAndNothingIsWritten(t *testing.T) {
	r := simulated(t)
	for i := range 150 {
		_, err := r.hub.Register(fakegithub.Runner{Scope: app, Name: fmt.Sprint("stranger-", i)})
		require.NoError(t, err)
	}
	r.Apply(pool(12, inApp))
	r.awaitPool(12)
	r.awaitRequests(fakegithub.ListRunners, 4)

	writes := r.controller.Writes.Load()
	began := time.Now()
	r.hub.ResetUsage()
	r.awaitRequests(fakegithub.ListRunners, 10)
	usage := r.hub.Usage()
	polls := int(time.Since(began)/syncPeriod) + 2
	assert.LessOrEqual(t, usage.Total(), 2*polls, "two pages for each poll")
	assert.Equal(t, usage.Total(), usage.Requests[fakegithub.ListRunners])
	assert.Zero(t, usage.Quota)
	assert.NotContains(t, r.controller.Log(), "stranger")
	r.start().awaitRequests(fakegithub.ListRunners, 4)
	assert.Equal(t, writes, r.controller.Writes.Load(), "neither polls nor a restart write")
}

func TestTokensAreRenewedEarlyAndTheirExpiryRestartsNothing(t *testing.T) {
	r := simulated(t)
	tokenOfNew := func(name string) string {
		r.Apply(object("Runner", name, inApp))
		r.awaitReason(runnerKind, name, "Online")
		return tokenIn(r.pod(name))
	}
	token := tokenOfNew("first")
	first := r.pod("first")
	assert.Equal(t, token, tokenOfNew("second"))
	r.clock.skip(31 * time.Minute)
	// By this clock a new pod is already past its time for registering, so only its token is looked at.
	r.Apply(object("Runner", "third", unschedulable))
	assert.NotEqual(t, token, tokenIn(r.pod("third")))

	r.clock.skip(2 * time.Hour)
	r.awaitRequests(fakegithub.ListRunners, 3)
	r.requireAlive("first")
	assert.Equal(t, first.UID, r.pod("first").UID)
}

func TestFinishedRunnersAreReplacedWhileGitHubIsDown(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		docker bool
		code   int
	}{"exit 0 in a running pod": {true, 0}, "exit 1 in a running pod": {true, 1}, "succeeded pod": {false, 0}, "failed pod": {false, 1}} {
		t.Run(name, func(t *testing.T) {
			r := manual(t)
			r.Apply(pool(1, fmt.Sprint(inApp, ", dockerEnabled: ", c.docker)))
			old := r.awaitCount(runnerKind, 1)[0]
			r.register(old)
			r.hub.Fail(fakegithub.Failure{Status: http.StatusBadGateway})
			r.exit(old, c.code)
			r.until("another pod has taken its place", func() bool {
				pods := r.names("Pod")
				return len(pods) == 1 && pods[0] != old
			})
			r.awaitReason(runnerKind, old, "GitHubUnavailable")
			r.hub.ClearFailures()
			r.awaitRemoved(old)
		})
	}
}

func TestStandaloneRunnerGetsAFreshPod(t *testing.T) {
	r := simulated(t)
	r.Apply(solo(inApp))
	for _, end := range []func(){func() { r.occupy("solo")() }, func() { r.Delete("Pod", "solo") }, func() { r.exit("solo", 1) }} {
		r.awaitReason(runnerKind, "solo", "Online")
		old := r.pod("solo")
		end()
		r.awaitNewPod(old)
	}
	r.awaitReason(runnerKind, "solo", "Online")
	assert.Len(t, r.hub.Runners(app), 1)
}

func TestUnregisteredRunnerIsRetiredOnlyOnceGitHubConfirmsIt(t *testing.T) {
	r := manual(t)
	r.hub.FreezeListing(app)
	r.Apply(pool(2, inApp))
	names := r.awaitCount(runnerKind, 2)
	hidden, absent := names[0], names[1]
	r.awaitReason(runnerKind, hidden, "Registering")
	r.awaitReason(runnerKind, absent, "Registering")
	_, err := r.hub.Register(fakegithub.Runner{Scope: app, Name: hidden})
	require.NoError(t, err)
	r.hub.Fail(fakegithub.Failure{Route: fakegithub.FindRunner, Status: http.StatusBadGateway})
	r.clock.skip(10 * time.Minute)
	r.awaitReason(runnerKind, absent, "GitHubUnavailable", "confirming")
	r.requireAlive(absent)

	r.hub.ClearFailures()
	r.awaitRemoved(absent)
	r.awaitReason(runnerKind, hidden, "Online")
}

func TestRepeatedFailuresBackOffAndReachThePoolsMessage(t *testing.T) {
	r := manual(t)
	r.Apply(pool(1, inApp, `crdlink.dev/simulate-exit-code: "3"`))
	created := func() int { return r.timesLogged("Created runner") }
	r.until("the first failure is replaced at once", func() bool { return created() >= 2 })
	r.awaitReason(deploymentKind, "pool", "Failed", "container runner exited with code 3")
	assert.LessOrEqual(t, created(), 3)
	assert.Len(t, r.names(runnerKind), 1)
}

func TestCredentialsProblemsReachThePoolAndHealWhenMended(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.options.Credentials = github.Credentials{}
	r.start().simulate().Apply(pool(2, inApp))
	conditions := r.awaitReason(deploymentKind, "pool", "MissingCredentials", "0 of 2", "GITHUB_TOKEN")
	assert.Nil(t, meta.FindStatusCondition(conditions, "Stalled"))

	r.Apply(pool(2, inApp+fromSecret))
	r.awaitReason(deploymentKind, "pool", "MissingCredentials", "Secret "+r.Namespace+"/github")
	r.Apply(secret("secret-wrong-token"))
	r.awaitReason(deploymentKind, "pool", "BadCredentials", "401")
	assert.Empty(t, r.names("Pod"))

	r.Apply(secret(accessToken))
	r.clock.skip(time.Minute)
	r.awaitPool(2)
	r.hub.Revoke(github.Credentials{Token: accessToken})
	r.awaitReason(deploymentKind, "pool", "BadCredentials")
	assert.Len(t, r.names("Pod"), 2)
}

func TestRefusedPodReachesThePoolAndIsTriedAgain(t *testing.T) {
	r := simulated(t)
	r.Apply(pool(1, inApp+", serviceAccountName: builder"))
	r.awaitReason(deploymentKind, "pool", "CreateFailed", `"builder" not found`)
	r.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: builder}}")
	r.awaitPool(1)
}

func TestPodThatOnlySharesTheNameIsLeftAlone(t *testing.T) {
	r := manual(t)
	r.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: solo, labels: {actions-runner: ""}}, spec: {containers: [{name: runner, image: app}]}}`, solo(inApp))
	r.awaitReason(runnerKind, "solo", "CreateFailed", "already exists")
	r.Delete(runnerKind, "solo")
	r.AwaitGone(runnerKind, "solo")
	r.requireAlive("solo")
}

func TestPodOfAnOlderInstallationIsAdoptedWithoutARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Apply(solo(inApp))
	r.Patch(runnerKind, "solo", `{"status": {"registration": {"repository": "acme/app", "token": "secret-old-token"}}}`, "status")
	r.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: solo, finalizers: [actions.summerwind.dev/runner-pod],
		ownerReferences: [{apiVersion: actions.summerwind.dev/v1alpha1, kind: Runner, name: solo, uid: %s, controller: true}]},
		spec: {containers: [{name: runner, image: old, env: [{name: RUNNER_REPO, value: acme/app}]}]}}`, r.runner("solo").UID))
	r.start().register("solo")
	assert.Equal(t, "old", r.pod("solo").Spec.Containers[0].Image)
	assert.Empty(t, r.runner("solo").Status.Registration.Token)

	r.Delete(runnerKind, "solo")
	r.awaitRemoved("solo")
	r.assertUnregisteredFirst()
}

func TestEventsNameEachRunnerThatWasDeleted(t *testing.T) {
	r := simulated(t)
	r.Apply(pool(3, inApp))
	before := r.awaitPool(3)
	r.Apply(pool(1, inApp))
	kept := r.awaitPool(1)[0]
	for _, name := range slices.DeleteFunc(before, func(name string) bool { return name == kept }) {
		r.awaitEvent("Deleted", "Deleted runner "+name)
	}
	assert.False(t, slices.ContainsFunc(r.List("Event", ""), func(event unstructured.Unstructured) bool { return event.Object["message"] == "Deleted runner "+kept }))
}

func TestRunnerThatStaysOfflineIsReplacedUnlessItHasAJob(t *testing.T) {
	r := manual(t)
	r.Apply(pool(3, lasting))
	names := r.awaitCount(runnerKind, 3)
	idle := names[0]
	busy := names[1]
	back := names[2]
	for _, name := range names {
		r.register(name)
	}
	finish := r.occupy(busy)
	for _, name := range names {
		require.NoError(t, r.hub.SetOnline(app, name, false))
		r.awaitReason(runnerKind, name, "Offline")
	}
	require.NoError(t, r.hub.SetOnline(app, back, true))
	r.awaitReason(runnerKind, back, "Online")
	r.start().clock.skip(10 * time.Minute)
	require.NoError(t, r.hub.SetOnline(app, back, false))
	r.awaitRemoved(idle)
	r.awaitReason(runnerKind, back, "Offline")
	r.awaitRequests(fakegithub.ListRunners, 2)
	r.requireAlive(back)
	r.requireAlive(busy)

	finish()
	r.awaitReason(runnerKind, busy, "StayedOffline")
	r.assertUnregisteredFirst()
}
