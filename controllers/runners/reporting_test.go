package runners_test

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
)

func emptySet(spec string) string {
	return object("RunnerReplicaSet", "set", "replicas: 0, template: {spec: {"+spec+"}}")
}

func TestPoolsAtZeroTryTheirCredentialsAndLogEachChangeOnce(t *testing.T) {
	r := manual(t)
	r.Apply(pool(0, inApp+fromSecret), emptySet(inApp+fromSecret))
	bothSay := func(reason string) {
		r.awaitReason(deploymentKind, "pool", reason)
		r.awaitReason(setKind, "set", reason)
	}
	bothSay("MissingCredentials")
	r.Apply(secret("secret-wrong-token"))
	bothSay("BadCredentials")
	r.awaitRequests(fakegithub.ListRunners, 3)
	r.Apply(secret(accessToken))
	r.clock.skip(time.Minute)
	bothSay("Available")

	began := time.Now()
	r.hub.ResetUsage()
	r.awaitRequests(fakegithub.ListRunners, 6)
	usage := r.hub.Usage()
	assert.LessOrEqual(t, usage.Total(), int(time.Since(began)/syncPeriod)+2, "one listing for each poll")
	assert.Zero(t, usage.Quota)
	for _, line := range []string{"Not ready (MissingCredentials)", "Not ready (BadCredentials)", "No longer BadCredentials"} {
		assert.Equal(t, 2, r.timesLogged(line), line)
	}
}

func TestIneffectiveSettingsAreWarnedOfOnceForEachManifest(t *testing.T) {
	r := simulated(t)
	const spec = inApp + ", group: gpu, dockerdWithinRunnerContainer: true"
	r.Apply(pool(1, spec), emptySet(spec), solo(spec), object("Runner", "sound", "organization: acme, group: gpu, dockerdWithinRunnerContainer: true, containers: [{name: runner, image: dind}]"))
	warnings := []string{"group does nothing", "dockerdWithinRunnerContainer needs an image"}
	r.awaitReason(setKind, "set", "Available", warnings...)
	r.awaitReason(runnerKind, "solo", "Online", warnings...)
	r.awaitReason(runnerKind, "sound", "Online")
	r.Apply(pool(2, spec))
	r.awaitReason(deploymentKind, "pool", "Available", warnings...)
	for _, warning := range warnings {
		r.awaitEvent("IneffectiveSpec", warning)
		assert.Equal(t, 3, r.timesLogged("Warning: "+warning), warning)
	}
}

func TestScalingAndJobsThatFitNoPoolAreLoggedOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r.options.WebhookListener, r.options.WebhookSecret = listener, "signs"
	require.NoError(t, r.hub.SetWebhook("http://"+listener.Addr().String(), "signs"))
	r.Apply(pool(0, inApp), object("HorizontalRunnerAutoscaler", "pool", "scaleTargetRef: {name: pool}, minReplicas: 0, maxReplicas: 1, scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]"))
	r.start().simulate().awaitPool(0)
	for i, labels := range [][]string{{"self-hosted", "linux"}, {"self-hosted", "linux"}, {"self-hosted"}} {
		require.NoError(t, r.hub.Deliver(t.Context(), github.Queued, fakegithub.Job{ID: int64(i + 1), Repository: app.Repository, Labels: labels}))
	}
	r.awaitPool(1)
	assert.Equal(t, 1, r.timesLogged("A job fits no pool"))
	assert.Equal(t, 1, r.timesLogged(`Scaled"`))
	assert.Zero(t, r.timesLogged("Not ready"))
}
