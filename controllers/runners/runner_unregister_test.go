package runners_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
)

// withSolo has a registered Runner.
func withSolo(t *testing.T) *rig {
	r := manual(t)
	r.Apply(solo(inApp))
	r.register("solo")
	return r
}

func TestIdleRunnerIsUnregisteredBeforeItsPodIsDeleted(t *testing.T) {
	r := withSolo(t)
	r.Patch("Pod", "solo", `{"metadata": {"finalizers": ["actions.summerwind.dev/runner-pod"]}}`)
	r.Delete(runnerKind, "solo")
	r.awaitRemoved("solo")
	r.assertUnregisteredFirst()
}

func TestRegistrationThatIsAlreadyGoneCountsOnlyIfTheScopeStillLists(t *testing.T) {
	r := withSolo(t)
	r.hub.Fail(fakegithub.Failure{Route: fakegithub.DeleteRunner, Status: http.StatusBadGateway, Applied: true, Times: 1})
	r.hub.Fail(fakegithub.Failure{Status: http.StatusNotFound})
	r.Delete(runnerKind, "solo")
	r.awaitReason(runnerKind, "solo", "ScopeNotFound")
	r.awaitRequests(fakegithub.DeleteRunner, 2)
	r.requireAlive("solo")

	r.hub.ClearFailures()
	r.awaitRemoved("solo")
}

func TestJobThatStartsAfterTheListingKeepsItsPodAcrossARestart(t *testing.T) {
	r := withSolo(t)
	r.hub.StartJobOnDelete(func(fakegithub.Runner) bool { return true })
	r.Delete(runnerKind, "solo")
	r.awaitReason(runnerKind, "solo", "Draining", "waiting for its job")
	r.hub.StartJobOnDelete(nil)
	r.start().awaitRequests(fakegithub.DeleteRunner, 2)
	r.requireAlive("solo")
	assert.NotContains(t, r.controller.Log(), "Warning")

	require.NoError(t, r.hub.FinishJob(r.hub.Jobs()[0].ID))
	r.awaitRemoved("solo")
	r.assertUnregisteredFirst()
}

func TestRunnerThatRegisteredAgainIsRemovedUnderItsNewID(t *testing.T) {
	r := withSolo(t)
	r.hub.FreezeListing(app)
	_, err := r.hub.Register(fakegithub.Runner{Scope: app, Name: "solo"})
	require.NoError(t, err)
	finish := r.occupy("solo")
	r.Delete(runnerKind, "solo")
	r.awaitReason(runnerKind, "solo", "Draining", "waiting for its job")
	r.requireAlive("solo")
	finish()
	r.awaitRemoved("solo")
}

func TestDeadRunnerThatGitHubCallsBusyLosesItsPodAndIsCleanedUpLater(t *testing.T) {
	r := manual(t)
	r.Apply(pool(1, inApp))
	dead := r.awaitCount(runnerKind, 1)[0]
	r.register(dead)
	finish := r.occupy(dead)
	r.exit(dead, 137)
	r.AwaitGone("Pod", dead)
	r.awaitEvent("StillBusy", "cancel that job")
	r.awaitCount(runnerKind, 2)

	r.start().awaitRequests(fakegithub.DeleteRunner, 2)
	finish()
	r.awaitRemoved(dead)
}

func TestRunnerThatNeverStartedGoesAtOnceWithAnyRegistrationOfItsName(t *testing.T) {
	r := manual(t)
	r.Apply(object("Runner", "unscheduled", unschedulable), `{apiVersion: actions.summerwind.dev/v1alpha1, kind: Runner, spec: {repository: acme/app},
		metadata: {name: imageless, annotations: {crdlink.dev/simulate-image-pull-failure: "true"}}}`)
	for name, reason := range map[string]string{"unscheduled": "Unschedulable", "imageless": "ImagePullBackOff"} {
		r.awaitReason(runnerKind, name, reason)
		_, err := r.hub.Register(fakegithub.Runner{Scope: app, Name: name})
		require.NoError(t, err)
		r.Delete(runnerKind, name)
		r.awaitRemoved(name)
	}
}

func TestRunnerThatMayBeRegisteringIsWaitedFor(t *testing.T) {
	r := manual(t)
	for _, name := range []string{"late", "never"} {
		r.Apply(object("Runner", name, inApp))
		r.awaitReason(runnerKind, name, "Registering")
		r.Delete(runnerKind, name)
		r.awaitReason(runnerKind, name, "Draining", "waiting for the runner to register")
	}
	_, err := r.hub.Register(fakegithub.Runner{Scope: app, Name: "late"})
	require.NoError(t, err)
	r.awaitRemoved("late")
	r.requireAlive("never")

	r.clock.skip(10 * time.Minute)
	r.awaitRemoved("never")
	r.assertUnregisteredFirst()
}

func TestEarlierRegistrationOfTheNameDoesNotVouchForTheNewPod(t *testing.T) {
	r := manual(t)
	_, err := r.hub.Register(fakegithub.Runner{Scope: app, Name: "solo"})
	require.NoError(t, err)
	r.Apply(solo(inApp))
	r.awaitReason(runnerKind, "solo", "Registering")
	r.Delete(runnerKind, "solo")
	r.awaitReason(runnerKind, "solo", "Draining", "waiting for the runner to register")
	r.requireAlive("solo")
}

// A registration that keeps the ID of the one it replaces looks like one that was never replaced.
func TestRegistrationUnderAnEarlierIDIsRecognisedAndKeepsItsJob(t *testing.T) {
	r := manual(t)
	for _, name := range []string{"online", "offline"} {
		_, err := r.hub.Register(fakegithub.Runner{Scope: app, Name: name})
		require.NoError(t, err)
		r.Apply(object("Runner", name, inApp))
		r.awaitReason(runnerKind, name, "Registering")
		r.occupy(name)
	}
	require.NoError(t, r.hub.SetOnline(app, "offline", false))
	r.clock.skip(3 * time.Minute)
	r.awaitReason(runnerKind, "online", "Online")

	pod := r.pod("offline")
	r.clock.skip(10 * time.Minute)
	r.awaitReason(runnerKind, "offline", "Draining", "waiting for its job")
	r.requireAlive("offline")
	assert.Equal(t, pod.UID, r.pod("offline").UID)
}

func TestFailuresOfGitHubKeepALivePod(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status int
		reason string
	}{{429, "RateLimited"}, {503, "GitHubUnavailable"}, {0, "GitHubUnavailable"}, {401, "BadCredentials"}, {403, "Forbidden"}} {
		t.Run(fmt.Sprint(c.status), func(t *testing.T) {
			r := withSolo(t)
			r.hub.Fail(fakegithub.Failure{Status: c.status})
			r.Delete(runnerKind, "solo")
			r.awaitReason(runnerKind, "solo", c.reason)
			r.requireAlive("solo")
			require.True(t, r.registered("solo"))

			r.hub.ClearFailures()
			r.clock.skip(2 * time.Minute)
			r.awaitRemoved("solo")
			r.assertUnregisteredFirst()
		})
	}
}

func TestRefusedCredentialsReleaseARunnerOnceItsPodHasFinished(t *testing.T) {
	r := withSolo(t)
	r.hub.Fail(fakegithub.Failure{Status: http.StatusUnauthorized})
	r.Delete(runnerKind, "solo")
	r.awaitEvent("BadCredentials", "runner solo cannot be unregistered")
	r.exit("solo", 0)
	r.AwaitGone(runnerKind, "solo")
	assert.Nil(t, r.Get("Pod", "solo"))
}

func TestChangedSpecDrainsThenMovesToTheNewScopeWithANewToken(t *testing.T) {
	r := simulated(t)
	acme, other := github.Scope{Organization: "acme"}, github.Scope{Organization: "other"}
	r.Apply(solo("organization: acme, ephemeral: false"))
	r.awaitReason(runnerKind, "solo", "Online")
	old := r.pod("solo")
	job, err := r.hub.Occupy(acme, "solo")
	require.NoError(t, err)

	r.Apply(solo("organization: other, ephemeral: false"))
	r.awaitReason(runnerKind, "solo", "Draining", "waiting for its job")
	require.NoError(t, r.hub.FinishJob(job.ID))
	r.awaitReason(runnerKind, "solo", "Online", "organization other")
	assert.NotEqual(t, tokenIn(old), tokenIn(r.awaitNewPod(old)))
	assert.Empty(t, r.hub.Runners(acme))
	assert.Len(t, r.hub.Runners(other), 1)
	assert.Empty(t, r.hub.LostJobs())
}

func TestNoCascadeDeletesAPodThatRunsAJob(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{deploymentKind, runnerKind} {
		for _, cascade := range []metav1.DeletionPropagation{"Background", "Foreground", "Orphan"} {
			t.Run(fmt.Sprint(kind[len("actions.summerwind.dev/v1alpha1/"):], cascade), func(t *testing.T) {
				r := simulated(t)
				r.Apply(pool(1, inApp))
				busy := r.awaitPool(1)[0]
				finish := r.occupy(busy)
				doomed := r.Get(kind, map[string]string{deploymentKind: "pool", runnerKind: busy}[kind])
				require.NoError(t, r.client.Delete(t.Context(), doomed, client.PropagationPolicy(cascade)))
				if kind == deploymentKind && cascade == "Orphan" {
					r.AwaitGone(kind, "pool")
					r.awaitState(busy, v1alpha1.RunnerBusy)
					return
				}
				// The collector has done all it will once only our finalizer is left.
				r.Await(runnerKind, busy, func(runner *unstructured.Unstructured) bool {
					return runner.GetDeletionTimestamp() != nil && len(runner.GetFinalizers()) == 1
				})
				r.awaitRequests(fakegithub.DeleteRunner, 2)
				r.requireAlive(busy)
				finish()
				r.awaitRemoved(busy)
				r.AwaitGone(kind, doomed.GetName())
				assert.Empty(t, r.hub.LostJobs())
			})
		}
	}
}

func TestPodThatOutlivesItsRunnerIsDrained(t *testing.T) {
	r := withSolo(t)
	finish := r.occupy("solo")
	r.Delete(runnerKind, "solo")
	r.awaitReason(runnerKind, "solo", "Draining", "waiting for its job")
	r.Patch(runnerKind, "solo", `{"metadata": {"finalizers": null}}`)
	r.start().awaitRequests(fakegithub.DeleteRunner, 2)
	r.requireAlive("solo")
	finish()
	r.AwaitGone("Pod", "solo")
	assert.False(t, r.registered("solo"))
}

func TestPodThatOutlivesItsRunnerStaysUntilGitHubAnswers(t *testing.T) {
	r := withSolo(t)
	r.controller.Stop()
	r.Patch(runnerKind, "solo", `{"metadata": {"finalizers": null}}`)
	r.Delete(runnerKind, "solo")
	r.exit("solo", 1)
	r.until("the runner has exited", func() bool { return runnerpod.Inspect(r.pod("solo")).Stage == runnerpod.Failed })
	r.hub.Fail(fakegithub.Failure{Status: http.StatusBadGateway, Times: 2})
	r.start().AwaitGone("Pod", "solo")
	assert.False(t, r.registered("solo"), "the registration has leaked")
}

func TestDeletedNamespaceLeavesNoRegistrationThoughItsSecretGoesToo(t *testing.T) {
	r := simulated(t)
	r.Apply(secret(accessToken), pool(2, inApp+fromSecret))
	r.awaitPool(2)
	r.Delete("Namespace", "NAMESPACE")
	r.awaitCount(runnerKind, 0)
	assert.Empty(t, r.hub.Runners(app))
}
