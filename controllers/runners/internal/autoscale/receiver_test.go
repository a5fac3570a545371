package autoscale

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestJobsReserveRunnersUntilTheyComplete(t *testing.T) {
	w := newWorld(t)
	w.applyPool("pool", 1, gpuPool)
	w.applyScaler("pool", 1, 5, noDelay+onJobs)
	w.start(once)
	jobs := w.queue(3, gpuJob)
	w.awaitScaled("pool", 4)
	jobs = append(jobs, w.queue(4, gpuJob)...)
	w.awaitScaled("pool", 5)
	for _, job := range jobs {
		require.NoError(t, w.hub.FinishJob(job.ID))
	}
	assert.Empty(t, w.awaitScaled("pool", 1).Spec.CapacityReservations)
	assert.Zero(t, w.hub.Usage().Total())
}

func TestRepeatedAndReorderedDeliveriesAreHarmlessAcrossARestart(t *testing.T) {
	w := newWorld(t)
	w.applyPool("pool", 0, gpuPool)
	w.applyScaler("pool", 0, 5, noDelay+onJobs)
	stop := w.start(once)
	w.deliver(github.Queued, 1)
	w.deliver(github.Queued, 2)
	w.deliver(fakegithub.Completed, 2)
	w.deliver(fakegithub.Completed, 3)
	stop()

	w.start(once)
	before := w.awaitScaled("pool", 1)
	w.deliver(fakegithub.Completed, 2)
	for id := range int64(3) {
		w.deliver(github.Queued, id+1)
	}
	assert.Equal(t, []string{"job-1"}, w.reservations("pool"))
	assert.Equal(t, before.Generation, w.scaler("pool").Generation)
}

func TestApplyingTheManifestAgainLosesNoReservation(t *testing.T) {
	w := newWorld(t)
	w.applyPool("pool", 0, gpuPool)
	w.applyScaler("pool", 0, 9, noDelay+onJobs)
	w.start(once)
	w.deliver(github.Queued, 1)
	w.applyScaler("pool", 0, 9, noDelay+onJobs)
	assert.Equal(t, []string{"job-1"}, w.reservations("pool"))

	w.applyScaler("pool", 0, 9, noDelay+onJobs+", capacityReservations: [{name: mine, replicas: 2, expirationTime: '2999-01-01T00:00:00Z'}]")
	w.awaitScaled("pool", 3)
	assert.Equal(t, []string{"mine", "job-1"}, w.reservations("pool"))
}

func TestABurstOfDeliveriesLosesNone(t *testing.T) {
	w := newWorld(t)
	w.applyPool("pool", 0, gpuPool)
	w.applyScaler("pool", 0, 500, onJobs)
	w.start(once)
	var burst sync.WaitGroup
	for id := range int64(256) {
		burst.Go(func() { w.deliver(github.Queued, id+1) })
	}
	burst.Wait()
	assert.Len(t, w.awaitScaled("pool", 256).Spec.CapacityReservations, 256)
}

func TestAGitHubThatHangsHoldsUpNoReservation(t *testing.T) {
	w := newWorld(t)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(silent.Close)
	w.apiURL = silent.URL + "/"
	w.applyPool("pool", 2, gpuPool)
	w.applyScaler("pool", 0, 9, byQueue+", "+onJobs)
	w.start(once)
	w.awaitReason("pool", reasonMeasuring)
	w.deliver(github.Queued, 1)
	testenv.Until(t, "the job has a runner", func() bool { return w.replicas("pool") == 3 })
	w.awaitReason("pool", reasonMeasuring)
}

func TestAJobGoesToOnePoolThatItsRepositoryMayUse(t *testing.T) {
	w := newWorld(t)
	for name, template := range map[string]string{
		"own":        gpuPool,
		"guarded":    "organization: acme, group: Guarded, labels: [gpu]",
		"open":       "organization: acme, labels: [gpu]",
		"enterprise": "enterprise: big, labels: [gpu]",
	} {
		w.applyPool(name, 0, template)
		w.applyScaler(name, 0, 9, onJobs)
	}
	require.NoError(t, w.hub.SetGroup(fakegithub.Group{Organization: "acme", Name: "Guarded", Repositories: []string{"vault"}}))
	w.start(once)
	deliver := func(action string, id int64, repository string) {
		require.NoError(t, w.hub.Deliver(t.Context(), action, fakegithub.Job{ID: id, Repository: repository, Enterprise: "big", Labels: []string{"gpu"}}))
	}
	deliver(github.Queued, 1, "acme/app")
	deliver(github.Queued, 2, "acme/vault")
	deliver(github.Queued, 3, "acme/lib")
	deliver(github.Queued, 4, "other/app")
	w.hub.Fail(fakegithub.Failure{Route: fakegithub.ListGroups, Status: http.StatusBadGateway})
	deliver(github.Queued, 5, "acme/vault")
	assert.Equal(t, []string{"job-1"}, w.reservations("own"))
	assert.Equal(t, []string{"job-2", "job-5"}, w.reservations("guarded"))
	assert.Equal(t, []string{"job-3"}, w.reservations("open"))
	assert.Equal(t, []string{"job-4"}, w.reservations("enterprise"))

	w.awaitScaled("open", 1)
	deliver(fakegithub.Completed, 3, "acme/lib")
	assert.Empty(t, w.reservations("open"), "a completion finds its reservation without GitHub")
}
