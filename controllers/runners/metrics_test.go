package runners_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/testenv"
)

// series returns lines such as "name{value,value} 1", with the labels' values in the order of their names.
func (r *rig) series(registry *prometheus.Registry) (lines []string) {
	families, err := registry.Gather()
	require.NoError(r.T, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var values []string
			for _, label := range metric.GetLabel() {
				values = append(values, strings.Replace(label.GetValue(), r.Namespace, "NS", 1))
			}
			name := strings.Replace(family.GetName(), "horizontalrunnerautoscaler_", "H_", 1)
			lines = append(lines, fmt.Sprintf("%s{%s} %v", name, strings.Join(values, ","), metric.GetGauge().GetValue()))
		}
	}
	return lines
}

func TestMetricsAreThereAfterARestartAndGoWithTheirObjects(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.options.CommonLabels = []string{"eu"}
	r.hub.SetLimits(fakegithub.Limits{PerHour: 5000})
	r.start().simulate().Apply(runnerSet(2, lasting), pool(0, "repository: acme/lib"),
		object("HorizontalRunnerAutoscaler", "busy", "scaleTargetRef: {kind: RunnerSet, name: pool}, minReplicas: 2, maxReplicas: 2, metrics: [{type: PercentageRunnersBusy}]"),
		object("HorizontalRunnerAutoscaler", "queue", "scaleTargetRef: {name: pool}, minReplicas: 0, maxReplicas: 0, metrics: [{type: TotalNumberOfQueuedAndInProgressWorkflowRuns}]"))
	for _, name := range r.awaitPoolOf(runnerSetKind, 2) {
		r.occupy(name)
	}
	assert.Equal(t, []string{"eu"}, r.hub.Runners(app)[0].Labels)
	job := fakegithub.Job{Repository: "acme/lib", Labels: []string{"self-hosted", "eu"}, NeedsApproval: true}
	waiting, err := r.hub.Queue(job)
	require.NoError(t, err)
	job.NeedsApproval = false
	job.RunID = waiting.RunID
	_, err = r.hub.QueueCopies(job, 3)
	require.NoError(t, err)

	registry := prometheus.NewRegistry()
	r.controller.Stop()
	r.options.Metrics = registry
	r.start()
	const busy, queue = "{,busy,runnerset,pool,NS,,acme/app} ", "{,queue,runnerdeployment,pool,NS,,acme/lib} "
	assert.EventuallyWithT(t, func(collect *assert.CollectT) {
		assert.Subset(collect, r.series(registry), []string{
			"runnerset_spec_replicas{NS,pool} 2", "runnerdeployment_spec_replicas{NS,pool} 0", "github_rate_limit{} 5000",
			"H_spec_min_replicas{busy,NS} 2", "H_spec_max_replicas{queue,NS} 0", "H_status_desired_replicas{busy,NS} 2",
			"H_replicas_desired" + busy + "3", "H_runners" + busy + "2", "H_runners_registered" + busy + "2", "H_runners_busy" + busy + "2", "H_terminating_busy" + busy + "0",
			"H_necessary_replicas" + queue + "3", "H_workflow_runs_queued" + queue + "3", "H_workflow_runs_in_progress" + queue + "0",
			"H_workflow_runs_completed" + queue + "0", "H_workflow_runs_unknown" + queue + "2",
		})
	}, testenv.Timeout, syncPeriod)

	for _, name := range []string{"busy", "queue"} {
		r.Delete("actions.summerwind.dev/v1alpha1/HorizontalRunnerAutoscaler", name)
	}
	r.Delete(runnerSetKind, "pool")
	r.Delete(deploymentKind, "pool")
	r.until("only GitHub's two series are left", func() bool {
		lines := r.series(registry)
		return len(lines) == 2 && slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "github_rate_limit_remaining{} 4") })
	})
}
