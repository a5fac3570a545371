package autoscale

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
)

const (
	busyMetric  = "{type: PercentageRunnersBusy}"
	queueMetric = "{type: TotalNumberOfQueuedAndInProgressWorkflowRuns}"
	onJobs      = "scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]"
	// weekends begins on a Saturday.
	weekends = "{startTime: '2026-01-03T00:00:00Z', endTime: '2026-01-05T00:00:00Z', recurrenceRule: {frequency: Weekly}, minReplicas: 0}"
)

// noon is on a Wednesday.
var noon = at("2026-03-04T12:00:00Z")

func at(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

// parse reads the inside of a YAML map over some defaults.
func parse[T any](t require.TestingT, into T, fields string) T {
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+fields+"}"), &into))
	return into
}

func specOf(t require.TestingT, fields string) v1alpha1.AutoscalerSpec {
	return parse(t, v1alpha1.AutoscalerSpec{MinReplicas: 1, MaxReplicas: 20}, fields)
}

func TestDecide(t *testing.T) {
	const (
		lone, pair = "metrics: [" + queueMetric + "]", "metrics: [" + busyMetric + ", " + queueMetric + "]"
		raised     = "desiredReplicas: 8, lastSuccessfulScaleOutTime: '2026-03-04T12:00:00Z', "
	)
	reserve := func(replicas string) string {
		return "capacityReservations: [{replicas: " + replicas + ", expirationTime: '2026-03-04T12:05:00Z'}]"
	}
	for _, c := range []struct {
		name, spec, status string
		now, revisit       string
		want               int32
		restartsDelay      bool
	}{
		{name: "no metric gives the minimum", want: 1},
		{name: "a first result above 1 starts the delay", spec: lone, status: "metricReplicas: 5", want: 5, restartsDelay: true},
		{name: "an increase from zero starts the delay", spec: lone, status: "desiredReplicas: 0, metricReplicas: 1", want: 1, restartsDelay: true},
		{name: "the minimum bounds a metric", spec: lone + ", minReplicas: 3", status: "desiredReplicas: 3, metricReplicas: 2", want: 3},
		{name: "the maximum bounds a metric", spec: lone, status: "desiredReplicas: 20, metricReplicas: 50", want: 20},
		{name: "3 reservations add to the minimum", spec: "maxReplicas: 5, " + reserve("3"), want: 4, restartsDelay: true, revisit: "2026-03-04T12:05:00Z"},
		{name: "7 reservations meet the maximum", spec: "maxReplicas: 5, " + reserve("7"), status: "desiredReplicas: 4", want: 5, restartsDelay: true, revisit: "2026-03-04T12:05:00Z"},
		{name: "a reservation ends at its expiry", spec: reserve("3"), now: "2026-03-04T12:05:00Z", want: 1},
		{name: "reservations add to the minimum when a lone metric gives 0", spec: lone + ", " + reserve("3"), status: "metricReplicas: 0", want: 4, restartsDelay: true, revisit: "2026-03-04T12:05:00Z"},
		{name: "reservations add to 0 when both metrics give 0", spec: pair + ", " + reserve("3"), status: "metricReplicas: 0", want: 3, restartsDelay: true, revisit: "2026-03-04T12:05:00Z"},
		{name: "huge sums do not wrap", spec: lone + ", " + reserve("2147483647"), status: "desiredReplicas: 20, metricReplicas: 2147483647", want: 20, revisit: "2026-03-04T12:05:00Z"},
		{name: "raised at 12:00, 8 stands at 12:04", spec: lone, status: raised + "metricReplicas: 2", now: "2026-03-04T12:04:00Z", want: 8, revisit: "2026-03-04T12:10:00Z"},
		{name: "raised at 12:00, 2 comes at 12:10", spec: lone, status: raised + "metricReplicas: 2", now: "2026-03-04T12:10:00Z", want: 2},
		{name: "an increase during the delay restarts it", spec: lone, status: raised + "metricReplicas: 9", now: "2026-03-04T12:04:00Z", want: 9, restartsDelay: true},
		{name: "an equal result does not restart the delay", spec: lone, status: raised + "metricReplicas: 8", now: "2026-03-04T12:04:00Z", want: 8},
		{name: "a delay of 0 holds nothing", spec: lone + ", scaleDownDelaySecondsAfterScaleOut: 0", status: raised + "metricReplicas: 2", want: 2},
		{name: "the maximum wins over the delay", spec: lone + ", maxReplicas: 5", status: raised + "metricReplicas: 2", want: 5, revisit: "2026-03-04T12:10:00Z"},
		{name: "a weekend override gives 0 on Sunday", spec: "scheduledOverrides: [" + weekends + "]", status: "desiredReplicas: 1", now: "2026-03-08T10:00:00Z", want: 0, revisit: "2026-03-09T00:00:00Z"},
		{name: "and 1 from Monday 00:00", spec: "scheduledOverrides: [" + weekends + "]", status: "desiredReplicas: 0", now: "2026-03-09T00:00:00Z", want: 1, restartsDelay: true, revisit: "2026-03-14T00:00:00Z"},
		{
			name: "the maximum wins over an override", status: "desiredReplicas: 20", want: 20, revisit: "2026-04-01T00:00:00Z",
			spec: "scheduledOverrides: [{startTime: '2026-03-01T00:00:00Z', endTime: '2026-04-01T00:00:00Z', minReplicas: 30}]",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			now, status := noon, parse(t, v1alpha1.AutoscalerStatus{}, c.status)
			if c.now != "" {
				now = at(c.now)
			}
			d := decide(specOf(t, c.spec), status, 10*time.Minute, now)
			assert.Equal(t, c.want, d.replicas)
			if c.restartsDelay {
				assert.Equal(t, now, d.scaledOut.UTC())
			} else {
				assert.Equal(t, status.LastSuccessfulScaleOutTime, d.scaledOut)
			}
			var revisit time.Time
			if c.revisit != "" {
				revisit = at(c.revisit)
			}
			assert.Equal(t, revisit, d.revisit.UTC())
		})
	}
}

func TestStepByBusy(t *testing.T) {
	for _, c := range []struct {
		name, metric         string
		replicas, busy, want int32
	}{
		{"at the up threshold", "", 10, 8, 13},
		{"at the down threshold", "", 10, 3, 10},
		{"below the down threshold", "", 10, 2, 7},
		{"growth rounds up", "", 1, 1, 2},
		{"shrinking rounds down", "", 1, 0, 0},
		{"an up adjustment", "scaleUpAdjustment: 2", 4, 4, 6},
		{"a down adjustment", "scaleDownAdjustment: 3", 10, 0, 7},
		{"a down adjustment stops at 0", "scaleDownAdjustment: 3", 2, 0, 0},
		{"zero stays zero", "scaleUpAdjustment: 2", 0, 3, 0},
		{"90 × 0.7 is 63", "", 90, 0, 63},
		{"50 × 1.1 is 55", "scaleUpFactor: '1.1'", 50, 50, 55},
		{"thresholds of one's own", "scaleUpThreshold: '.5', scaleUpFactor: '2.'", 4, 2, 8},
		{"a leading zero is not octal", "scaleUpFactor: '010'", 1, 1, 10},
		{"a huge factor does not wrap", "scaleUpFactor: '1e99'", 4, 4, math.MaxInt32},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, c.want, stepByBusy(parse(t, v1alpha1.Metric{}, c.metric), c.replicas, c.busy))
		})
	}
}

func TestCanRun(t *testing.T) {
	pool := []string{"gpu", "Linux"}
	for _, job := range [][]string{{"gpu"}, {"self-hosted"}, {"Self-Hosted", "GPU", "linux"}} {
		assert.True(t, canRun(pool, job), job)
	}
	for _, job := range [][]string{{}, {"ubuntu-latest"}, {"self-hosted", "gpu", "x64"}} {
		assert.False(t, canRun(pool, job), job)
	}
}

func TestSchedules(t *testing.T) {
	window := func(start, end, rule string) string {
		return "{startTime: '" + start + "', endTime: '" + end + "', minReplicas: 5, recurrenceRule: {" + rule + "}}"
	}
	var (
		once    = window("2026-03-04T09:00:00Z", "2026-03-04T17:00:00Z", "")
		daily   = window("2020-01-01T09:00:00Z", "2020-01-01T17:00:00Z", "frequency: Daily, untilTime: '2026-03-04T09:00:00Z'")
		monthly = window("2001-01-31T00:00:00Z", "2001-02-02T00:00:00Z", "frequency: Monthly")
	)
	for _, c := range []struct {
		name, overrides, now string
		minimum              int32
		summary              string
	}{
		{"before a window", once, "2026-03-04T08:59:59Z", 1, "min=5 time=2026-03-04T09:00:00Z"},
		{"the start is included", once, "2026-03-04T09:00:00Z", 5, "min=1 time=2026-03-04T17:00:00Z"},
		{"the end is excluded", once, "2026-03-04T17:00:00Z", 1, ""},
		{"nothing repeats before startTime", daily, "2019-06-01T12:00:00Z", 1, "min=5 time=2020-01-01T09:00:00Z"},
		{"the last window outlasts untilTime", daily, "2026-03-04T12:00:00Z", 5, "min=1 time=2026-03-04T17:00:00Z"},
		{"none starts after untilTime", daily, "2026-03-05T12:00:00Z", 1, ""},
		{"a monthly window reaches into the next month", monthly, "2026-02-01T12:00:00Z", 5, "min=1 time=2026-02-02T00:00:00Z"},
		{"a month without the date is skipped", monthly, "2026-03-03T12:00:00Z", 1, "min=5 time=2026-03-31T00:00:00Z"},
		{"29 February waits for a leap year", window("2024-02-29T00:00:00Z", "2024-03-01T00:00:00Z", "frequency: Yearly"), "2025-03-01T12:00:00Z", 1, "min=5 time=2028-02-29T00:00:00Z"},
		{"dates are those of UTC", window("2026-02-01T00:00:00+09:00", "2026-02-01T01:00:00+09:00", "frequency: Monthly"), "2026-02-10T00:00:00Z", 1, "min=5 time=2026-03-31T15:00:00Z"},
		{"a start centuries ago", window("1000-01-01T09:00:00Z", "1000-01-01T17:00:00Z", "frequency: Daily"), "2026-03-04T12:00:00Z", 5, "min=1 time=2026-03-04T17:00:00Z"},
		{"windows that touch never change the minimum", window("2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z", "frequency: Daily"), "2026-03-04T12:00:00Z", 5, ""},
		{"the first active override counts", weekends + ", " + daily, "2026-03-01T12:00:00Z", 0, "min=1 time=2026-03-02T00:00:00Z"},
		{"a later override shows once the first ends", once + ", {startTime: '2026-03-04T10:00:00Z', endTime: '2026-03-05T00:00:00Z', minReplicas: 2}", "2026-03-04T09:30:00Z", 5, "min=2 time=2026-03-04T17:00:00Z"},
		{"an override without a minimum restores the spec's", "{startTime: '2026-03-04T10:00:00Z', endTime: '2026-03-04T13:00:00Z'}, " + once, "2026-03-04T12:00:00Z", 1, "min=5 time=2026-03-04T13:00:00Z"},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := specOf(t, "scheduledOverrides: ["+c.overrides+"]")
			minimum, _ := minimumAt(spec, at(c.now))
			assert.Equal(t, c.minimum, minimum)
			assert.Equal(t, c.summary, scheduleSummary(spec, at(c.now)))
		})
	}
}

func TestCheckMetrics(t *testing.T) {
	names := func(list string) string {
		return "{type: TotalNumberOfQueuedAndInProgressWorkflowRuns, repositoryNames: [" + list + "]}"
	}
	for _, c := range []struct{ scope, metrics, fault string }{
		{"repository: acme/app", names("acme/other"), ""},
		{"organization: acme", names("app, lib"), ""},
		{"enterprise: big", busyMetric, ""},
		{"organization: acme", busyMetric + ", " + queueMetric, "spec.metrics[1].repositoryNames: "},
		{"organization: acme", names("app, acme/lib"), "spec.metrics[0].repositoryNames[1]: "},
		{"enterprise: big", names("app"), "spec.metrics[0].type: "},
	} {
		err := checkMetrics(specOf(t, "metrics: ["+c.metrics+"]").Metrics, parse(t, v1alpha1.Scope{}, c.scope))
		if c.fault == "" {
			assert.NoError(t, err, c)
		} else {
			assert.ErrorContains(t, err, c.fault, c)
		}
	}
}

func TestAnAutoscalerStoredUnderAnotherCRDIsRefusedByItsField(t *testing.T) {
	for spec, fault := range map[string]string{
		"metrics: [{type: Load}]": "spec.metrics[0].type: ",
		"metrics: [{type: PercentageRunnersBusy, scaleUpThreshold: '80%'}]": "spec.metrics[0].scaleUpThreshold: ",
		"metrics: [{type: PercentageRunnersBusy, scaleDownFactor: '-1'}]":   "spec.metrics[0].scaleDownFactor: ",
	} {
		assert.ErrorContains(t, check(specOf(t, spec), &plan.Pool{}), fault)
	}
	assert.ErrorContains(t, targetRef{kind: "Deployment"}.checkKind(), "spec.scaleTargetRef.kind: ")
}

func busy(fields string) string { return "metrics: [{type: PercentageRunnersBusy, " + fields + "}]" }

func TestWarnings(t *testing.T) {
	repeating := func(start, frequency string) string {
		return "scheduledOverrides: [{startTime: '" + start + "', recurrenceRule: {frequency: " + frequency + "}}]"
	}
	for _, c := range []struct {
		spec      string
		webhookOn bool
		want      []string
	}{
		{"metrics: [" + busyMetric + "]", false, nil},
		{"minReplicas: 0, metrics: [" + busyMetric + ", " + queueMetric + "]", false, nil},
		{"minReplicas: 0, " + onJobs, true, nil},
		{"minReplicas: 0, scheduledOverrides: [{minReplicas: 2}]", false, nil},
		{"minReplicas: 0, metrics: [" + busyMetric + "]", true, []string{"never leave zero"}},
		{"minReplicas: 0, maxReplicas: 0, " + onJobs, true, []string{"spec.maxReplicas is 0"}},
		{"minReplicas: 0, " + onJobs, false, []string{"--github-webhook-address", "never leave zero"}},
		{"scaleUpTriggers: [{githubEvent: {push: {}}}]", true, []string{"only githubEvent.workflowJob"}},
		{busy("scaleUpThreshold: '1', scaleDownThreshold: '0', scaleUpFactor: '1.1', scaleDownFactor: '0'"), false, nil},
		{busy("scaleUpThreshold: '75', scaleDownThreshold: '25'"), false, []string{"metrics[0].scaleUpThreshold is 75", "scaleDownThreshold is 25"}},
		{busy("scaleUpThreshold: '0', scaleDownThreshold: '0'"), false, []string{"even an idle pool grows"}},
		{busy("scaleUpFactor: '0.5', scaleDownFactor: '2'"), false, []string{"scaleUpFactor is 0.5", "scaleDownFactor is 2"}},
		{busy("scaleUpFactor: unreadable"), false, nil},
		{repeating("2021-05-01T00:00:00+09:00", "Monthly"), false, []string{"day 30, not 1, as it is 2021-04-30T15:00:00Z"}},
		{repeating("2021-02-28T20:00:00-08:00", "Yearly"), false, []string{"day 1, not 28"}},
		{repeating("2021-05-01T09:00:00+09:00", "Monthly"), false, nil},
		{repeating("2021-05-01T00:00:00+09:00", "Weekly"), false, nil},
	} {
		got := warnings(specOf(t, c.spec), c.webhookOn)
		require.Len(t, got, len(c.want), c.spec)
		for i, part := range c.want {
			assert.Contains(t, got[i], part)
		}
	}
}
