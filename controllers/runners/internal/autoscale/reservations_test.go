package autoscale

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"pgregory.net/rapid"

	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/controllers/runners/internal/webhook"
)

// deliver is one write of the webhook, or with no jobs one of the controller. Only what is stored outlives it.
func deliver(t require.TestingT, hra *autoscaler, now time.Time, jobs ...webhook.Job) {
	rs := readReservations(hra)
	for _, job := range jobs {
		require.NoError(t, rs.record(job))
	}
	rs.write(hra, now)
	stored, err := json.Marshal(hra)
	require.NoError(t, err)
	*hra = autoscaler{}
	require.NoError(t, json.Unmarshal(stored, hra))
}

func queued(id int64) webhook.Job    { return webhook.Job{ID: id} }
func completed(id int64) webhook.Job { return webhook.Job{ID: id, Completed: true} }

// expiries gives each reservation's time of expiry, by name.
func expiries(hra *autoscaler) map[string]string {
	all := map[string]string{}
	for _, r := range hra.Spec.CapacityReservations {
		all[r.Name] = "waiting"
		if !r.ExpirationTime.IsZero() {
			all[r.Name] = r.ExpirationTime.UTC().Format("15:04")
		}
	}
	return all
}

func minutes(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }

func TestReservationsBeyondTheMaximumDoNotAge(t *testing.T) {
	hra := &autoscaler{Spec: specOf(t, "maxReplicas: 2, "+onJobs)}
	deliver(t, hra, noon, queued(1), queued(2), queued(3), queued(4), queued(5))
	deliver(t, hra, minutes(8), completed(1), queued(2))
	assert.Equal(t, map[string]string{"job-2": "12:10", "job-3": "12:18", "job-4": "waiting", "job-5": "waiting"}, expiries(hra))

	deliver(t, hra, minutes(10))
	deliver(t, hra, minutes(11), queued(2))
	assert.Equal(t, map[string]string{"job-3": "12:18", "job-4": "12:20", "job-5": "waiting"}, expiries(hra), "an expired job stays closed")

	hra.Spec.MaxReplicas = 1
	deliver(t, hra, minutes(12))
	hra.Spec.MaxReplicas = 5
	deliver(t, hra, minutes(45))
	assert.Equal(t, map[string]string{"job-4": "12:55", "job-5": "12:55"}, expiries(hra))
}

func TestManualReservationsStandBesideJobs(t *testing.T) {
	const manifest = `scaleUpTriggers: [{githubEvent: {workflowJob: {}}, duration: 30m}], capacityReservations: [
		{name: release, replicas: 3, expirationTime: '2026-03-04T15:00:00Z'}, {name: over, replicas: 1, expirationTime: '2026-03-04T11:00:00Z'}]`
	hra := &autoscaler{Spec: specOf(t, manifest)}
	want := map[string]string{"release": "15:00", "job-1": "12:30"}
	deliver(t, hra, noon, queued(1))
	assert.Equal(t, want, expiries(hra))

	hra.Spec = specOf(t, manifest)
	deliver(t, hra, minutes(5))
	assert.Equal(t, want, expiries(hra), "applying the manifest again loses nothing")
}

func TestALostRecordLeavesNoReservationForever(t *testing.T) {
	hra := &autoscaler{Spec: specOf(t, "maxReplicas: 1, "+onJobs)}
	deliver(t, hra, noon, queued(1), queued(2), queued(3))
	hra.Annotations[jobsAnnotation] = "garbled"
	deliver(t, hra, minutes(1), completed(3))
	assert.Equal(t, map[string]string{"job-1": "12:10", "job-2": "12:11"}, expiries(hra))
}

func TestAFullRecordRefusesJobsAndStillFits(t *testing.T) {
	hra := &autoscaler{Spec: specOf(t, "maxReplicas: 5000, "+onJobs)}
	rs := readReservations(hra)
	id := int64(math.MaxInt64)
	for ; len(rs.Open) < maxOpenJobs; id -= 3 {
		for _, job := range []webhook.Job{queued(id), completed(id - 1), completed(id - 2)} {
			require.NoError(t, rs.record(job))
		}
	}
	assert.ErrorIs(t, rs.record(queued(id)), errFull)
	rs.write(hra, noon)
	assert.Less(t, len(hra.Annotations[jobsAnnotation]), apivalidation.TotalAnnotationSizeLimitB*2/3)
}

func TestDeliveriesInAnyOrderReserveTheUnfinishedJobs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var deliveries []webhook.Job
		var unfinished []string
		for id := range rapid.Int64Range(1, 8).Draw(t, "jobs") {
			queues := rapid.IntRange(0, 3).Draw(t, "queued")
			completions := rapid.IntRange(0, 2).Draw(t, "completed")
			for i := range queues + completions {
				deliveries = append(deliveries, webhook.Job{ID: id + 1, Completed: i >= queues})
			}
			if queues > 0 && completions == 0 {
				unfinished = append(unfinished, reservationName(id+1))
			}
		}
		manifest := specOf(t, onJobs)
		manifest.MaxReplicas = rapid.Int32Range(1, 5).Draw(t, "max")
		hra, now := &autoscaler{Spec: manifest}, noon
		for deliveries = rapid.Permutation(deliveries).Draw(t, "order"); len(deliveries) > 0; now = now.Add(time.Second) {
			batch := rapid.IntRange(1, len(deliveries)).Draw(t, "batch")
			deliver(t, hra, now, deliveries[:batch]...)
			deliveries = deliveries[batch:]
			if rapid.Bool().Draw(t, "applied again") {
				hra.Spec = manifest
			}
		}
		deliver(t, hra, now)

		var names []string
		ageing := 0
		for _, r := range hra.Spec.CapacityReservations {
			names = append(names, r.Name)
			if !r.ExpirationTime.IsZero() {
				ageing++
			}
		}
		require.ElementsMatch(t, unfinished, names)
		require.Equal(t, min(len(names), int(manifest.MaxReplicas)), ageing)
	})
}

func TestCandidatesGoFromTheNarrowestScope(t *testing.T) {
	var pools []pool
	for name, template := range map[string]string{
		"enterprise":   "enterprise: big, labels: [gpu]",
		"organization": "organization: ACME, labels: [gpu]",
		"special":      "repository: acme/app, labels: [gpu, huge]",
		"plain":        "repository: Acme/App, labels: [gpu]",
		"unlabelled":   "repository: acme/app",
		"elsewhere":    "repository: acme/lib, labels: [gpu]",
		"foreign":      "organization: other, labels: [gpu]",
	} {
		p := pool{&autoscaler{}, &plan.Pool{}}
		p.hra.Name, *p.template() = name, parse(t, *p.template(), template)
		pools = append(pools, p)
	}
	names := func(enterprise string) (names []string) {
		for _, p := range candidates(pools, webhook.Job{Repository: "acme/app", Enterprise: enterprise, Labels: []string{"self-hosted", "gpu"}}) {
			names = append(names, p.hra.Name)
		}
		return names
	}
	assert.Equal(t, []string{"plain", "special", "organization", "enterprise"}, names("big"))
	assert.Equal(t, []string{"plain", "special", "organization"}, names(""))
}
