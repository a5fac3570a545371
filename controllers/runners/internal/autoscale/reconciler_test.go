package autoscale

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/testenv"
)

const (
	byQueue, byBusy = "metrics: [" + queueMetric + "]", "metrics: [" + busyMetric + "]"
	noDelay         = "scaleDownDelaySecondsAfterScaleOut: 0, "
)

var gpuJob = fakegithub.Job{Labels: []string{"self-hosted", "gpu"}}

func TestTheQueueMetricCountsTheJobsThatThePoolCanRun(t *testing.T) {
	w := newWorld(t)
	w.queue(3, gpuJob)
	w.queue(4, fakegithub.Job{Labels: []string{"ubuntu-latest"}})
	for i, job := range w.queue(2, fakegithub.Job{Labels: []string{"gpu"}}) {
		runner, err := w.hub.Register(fakegithub.Runner{Scope: app, Name: fmt.Sprint("runner-", i)})
		require.NoError(t, err)
		require.NoError(t, w.hub.StartJob(job.ID, app, runner.Name))
	}
	w.applyPool("pool", 1, gpuPool)
	w.applyScaler("pool", 1, 20, byQueue)
	w.start(once)
	w.awaitScaled("pool", 5)

	w.applyPool("pool", 1, gpuPool)
	w.awaitScaled("pool", 5)
}

func TestTheQueueMetricMissesNeitherOlderRunsNorMatrixJobs(t *testing.T) {
	w := newWorld(t)
	matrix := gpuJob
	matrix.RunID = w.queue(105, gpuJob)[0].RunID
	w.queue(110, matrix)
	for _, job := range w.queue(35, gpuJob) {
		require.NoError(t, w.hub.FinishJob(job.ID))
	}
	w.queue(2, fakegithub.Job{Repository: "acme/lib", Labels: []string{"GPU"}})
	w.queue(7, fakegithub.Job{Repository: "acme/unnamed", Labels: []string{"gpu"}})
	w.applyPool("pool", 0, "organization: acme, labels: [gpu]")
	w.applyScaler("pool", 0, 500, "metrics: [{type: TotalNumberOfQueuedAndInProgressWorkflowRuns, repositoryNames: [app, lib, App]}]")
	w.start(once)
	w.awaitScaled("pool", 105+110+2)
}

func TestTheSecondMetricLeavesZero(t *testing.T) {
	w := newWorld(t)
	w.queue(3, gpuJob)
	w.applyPool("pool", 0, gpuPool)
	w.applyScaler("pool", 0, 20, "metrics: ["+busyMetric+", "+queueMetric+"]")
	w.start(once)
	w.awaitScaled("pool", 3)
}

func TestTheBusyMetricCountsThePoolsOwnRunnersDrainingOnesToo(t *testing.T) {
	w := newWorld(t)
	for i := range 2 {
		w.occupy("pool", fmt.Sprint("own-", i))
		w.occupy("other", fmt.Sprint("foreign-", i))
	}
	w.Hold(runnerKind, "own-0")
	w.Delete(runnerKind, "own-0")
	w.applyPool("pool", 4, gpuPool)
	w.applyScaler("pool", 1, 20, byBusy)
	w.start(once)
	hra, _ := w.awaitReason("pool", reasonScaled)
	assert.EqualValues(t, 4, *hra.Status.MetricReplicas, "1 busy runner would give 2, and 4 would give 6")
}

func TestTheBusyMetricTakesOneStepAPoll(t *testing.T) {
	w := newWorld(t)
	w.occupy("pool", "busy")
	const eager = "metrics: [{type: PercentageRunnersBusy, scaleUpThreshold: '0.1', scaleDownThreshold: '0'}]"
	w.applyPool("pool", 1, gpuPool)
	w.start(once)
	for maximum := 20; maximum < 23; maximum++ {
		w.applyScaler("pool", 1, maximum, eager)
		w.awaitScaled("pool", 2)
	}
	assert.Equal(t, 1, w.hub.Usage().Total())
}

func TestTheDelayBeginsWithTheIncreaseAndSurvivesARestart(t *testing.T) {
	w := newWorld(t)
	jobs := w.queue(8, gpuJob)
	w.applyPool("pool", 1, gpuPool)
	w.applyScaler("pool", 1, 20, byQueue)
	w.wrap = func(config *rest.Config) {
		config.Wrap(onScale(func() error {
			assert.NotNil(t, w.scaler("pool").Status.LastSuccessfulScaleOutTime, "a kill now would skip the delay")
			return nil
		}))
	}
	stop := w.start(once)
	raised := w.awaitScaled("pool", 8).Status.LastSuccessfulScaleOutTime
	stop()

	for _, job := range jobs[2:] {
		require.NoError(t, w.hub.FinishJob(job.ID))
	}
	w.start(once)
	testenv.Until(t, "demand is 2", func() bool { return *w.scaler("pool").Status.MetricReplicas == 2 })
	_, message := w.awaitReason("pool", reasonScaled)
	assert.Contains(t, message, "will not scale down before "+raised.Add(10*time.Minute).UTC().Format(time.RFC3339))
	assert.EqualValues(t, 8, w.replicas("pool"))

	seconds := int(time.Since(raised.Time).Seconds()) + 2
	w.applyScaler("pool", 1, 20, fmt.Sprintf("scaleDownDelaySecondsAfterScaleOut: %d, %s", seconds, byQueue))
	w.awaitScaled("pool", 2)
	assert.GreaterOrEqual(t, time.Since(raised.Time), time.Duration(seconds)*time.Second)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// onScale calls before ahead of each write to a RunnerDeployment, which fails if it does.
func onScale(before func() error) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method == http.MethodPatch && strings.Contains(request.URL.Path, "/runnerdeployments/") {
				if err := before(); err != nil {
					return nil, err
				}
			}
			return next.RoundTrip(request)
		})
	}
}

func TestAnAutoscalerIsNotReadyUntilItHasScaled(t *testing.T) {
	w := newWorld(t)
	var mended atomic.Bool
	w.wrap = func(config *rest.Config) {
		config.Wrap(onScale(func() error {
			assert.False(t, isReady(w.scaler("pool")))
			if mended.Load() {
				return nil
			}
			return errors.New("away")
		}))
	}
	w.applyPool("pool", 1, gpuPool)
	w.applyScaler("pool", 3, 5, "")
	w.start(once)
	w.awaitReason("pool", reasonScaleFailed)
	mended.Store(true)
	w.awaitScaled("pool", 3)
}

func TestSchedulesAndExpiriesNeedNoPoll(t *testing.T) {
	w := newWorld(t)
	w.applyPool("pool", 1, gpuPool)
	w.start(once)
	in := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(time.RFC3339) }
	end := in(time.Hour)
	w.applyScaler("pool", 1, 20, fmt.Sprintf(noDelay+`scheduledOverrides: [{startTime: '%s', endTime: '%s', minReplicas: 4}],
		capacityReservations: [{replicas: 9, expirationTime: '%s'}]`, in(2*time.Second), end, in(3*time.Second)))
	hra := w.awaitScaled("pool", 4)
	assert.Empty(t, hra.Spec.CapacityReservations)
	assert.Equal(t, "min=1 time="+end, hra.Status.ScheduledOverridesSummary)
	assert.Zero(t, w.hub.Usage().Total())
}

func TestAFailureHoldsTheLastResult(t *testing.T) {
	w := newWorld(t)
	w.applyPool("pool", 4, gpuPool)
	w.applyScaler("pool", 1, 20, noDelay+byQueue)
	w.hub.Fail(fakegithub.Failure{Status: http.StatusBadGateway})
	w.start(often)
	w.awaitReason("pool", "GitHubUnavailable")
	assert.EqualValues(t, 4, w.replicas("pool"), "with no result yet, the pool stays as it is")

	w.queue(6, gpuJob)
	w.hub.ClearFailures()
	settled := w.awaitScaled("pool", 6)
	polls := w.hub.Usage().Requests[fakegithub.ListRuns]
	testenv.Until(t, "more polls have passed", func() bool { return w.hub.Usage().Requests[fakegithub.ListRuns] > polls+6 })
	assert.Equal(t, settled.ResourceVersion, w.scaler("pool").ResourceVersion, "an unchanged status is not written")

	for status, reason := range map[int]string{401: "BadCredentials", 403: "Forbidden", 404: "ScopeNotFound"} {
		w.hub.ClearFailures()
		w.hub.Fail(fakegithub.Failure{Route: fakegithub.ListRuns, Status: status})
		_, message := w.awaitReason("pool", reason)
		assert.NotContains(t, message, token)
	}
	w.hub.ClearFailures()
	w.hub.Fail(fakegithub.Failure{Status: http.StatusTooManyRequests, RetryAfter: time.Hour, Times: 1})
	w.awaitReason("pool", "RateLimited")
	assert.EqualValues(t, 6, w.replicas("pool"))

	w.hub.ResetUsage()
	w.applyScaler("pool", 1, 5, noDelay+byQueue)
	w.awaitReason("pool", "RateLimited")
	assert.EqualValues(t, 5, w.replicas("pool"), "the bounds still apply")
	assert.Zero(t, w.hub.Usage().Total())
}

func TestCredentialsComeFromTheAutoscalerOrElseItsTarget(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.hub.Accept(github.Credentials{Token: "own"}))
	w.applyPool("pool", 1, gpuPool+", githubAPICredentialsFrom: {secretRef: {name: absent}}")
	w.applyScaler("pool", 1, 20, byBusy)
	w.start(often)
	_, message := w.awaitReason("pool", "MissingCredentials")
	assert.Contains(t, message, "absent")

	w.Apply("{apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {github_token: own}}")
	w.applyScaler("pool", 1, 20, byBusy+", githubAPICredentialsFrom: {secretRef: {name: own}}")
	w.awaitScaled("pool", 1)
}

func TestFaultsOfTheTargetShowAndPass(t *testing.T) {
	w := newWorld(t)
	w.start(once)
	w.applyScaler("pool", 2, 20, byQueue)
	hra, _ := w.awaitReason("pool", reasonTargetNotFound)
	assert.Nil(t, meta.FindStatusCondition(hra.Status.Conditions, "Stalled"))

	w.applyPool("pool", 1, "organization: acme")
	hra, message := w.awaitReason("pool", "InvalidSpec")
	assert.Contains(t, message, "spec.metrics[0].repositoryNames")
	assert.True(t, meta.IsStatusConditionTrue(hra.Status.Conditions, "Stalled"))

	w.applyPool("pool", 1, gpuPool)
	assert.Len(t, w.awaitScaled("pool", 2).Status.Conditions, 1)

	w.Apply(object("HorizontalRunnerAutoscaler", "name: second", "scaleTargetRef: {name: pool}, minReplicas: 7, maxReplicas: 7"))
	w.awaitReason("second", reasonTargetTaken)
	assert.EqualValues(t, 2, w.replicas("pool"))
	w.Delete(autoscalerKind, "pool")
	w.awaitReason("second", reasonScaled)
	assert.EqualValues(t, 7, w.replicas("pool"))

	w.Delete(deploymentKind, "pool")
	w.awaitReason("second", reasonTargetNotFound)
}

func TestAWarningShowsWithoutFailingTheAutoscaler(t *testing.T) {
	w := newWorld(t)
	w.applyPool("pool", 1, gpuPool)
	w.applyScaler("pool", 0, 5, byBusy)
	w.start(once)
	_, message := w.awaitReason("pool", reasonScaled)
	assert.Contains(t, message, "warning: the pool can never leave zero")
	testenv.Until(t, "an event warns", func() bool { return strings.Contains(fmt.Sprint(w.List("Event", "")), "never leave zero") })
}

func TestEachWarningHasAnEventOfItsOwn(t *testing.T) {
	w := newWorld(t)
	w.applyPool("pool", 1, gpuPool)
	w.applyScaler("pool", 1, 5, busy("scaleUpFactor: '0.5', scaleDownFactor: '2'")+
		", scheduledOverrides: [{startTime: '2021-05-01T00:00:00+09:00', endTime: '2021-05-02T00:00:00+09:00', recurrenceRule: {frequency: Monthly}}]")
	w.start(once)
	for _, part := range []string{"scaleUpFactor is 0.5", "scaleDownFactor is 2", "repeats on day 30"} {
		testenv.Until(t, "an event says "+part, func() bool { return strings.Contains(fmt.Sprint(w.List("Event", "")), part) })
	}
}

func TestAnAutoscalerWithoutMetricsTriesItsOwnCredentials(t *testing.T) {
	w := newWorld(t)
	w.applyPool("pool", 0, gpuPool)
	w.applyScaler("pool", 0, 5, onJobs+", githubAPICredentialsFrom: {secretRef: {name: own}}")
	w.start(often)
	w.awaitReason("pool", "MissingCredentials")
	w.Apply("{apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {github_token: wrong}}")
	w.awaitReason("pool", "BadCredentials")
	w.deliver(github.Queued, 1)
	testenv.Until(t, "the job has a runner", func() bool { return w.replicas("pool") == 1 })
	require.NoError(t, w.hub.Accept(github.Credentials{Token: "wrong"}))
	assert.Nil(t, w.awaitScaled("pool", 1).Status.MetricReplicas)
}
