package autoscale

import (
	"context"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
)

var (
	minReplicasGauge = newDesc("spec_min_replicas", "spec.minReplicas, whatever the overrides say.")
	maxReplicasGauge = newDesc("spec_max_replicas", "spec.maxReplicas.")
	desiredGauge     = newDesc("status_desired_replicas", "status.desiredReplicas.")

	targetLabels = []string{"enterprise", "organization", "repository", "kind", "name"}

	suggestedGauge  = newDesc("replicas_desired", "What the busy metric suggests, before any bound.", targetLabels...)
	runnersGauge    = newDesc("runners", "The pool's runners.", targetLabels...)
	registeredGauge = newDesc("runners_registered", "The pool's runners that GitHub lists.", targetLabels...)
	busyGauge       = newDesc("runners_busy", "The pool's runners that GitHub lists as busy.", targetLabels...)
	refusedGauge    = newDesc("terminating_busy", "The pool's other runners that GitHub has refused to remove.", targetLabels...)

	necessaryGauge  = newDesc("necessary_replicas", "The jobs for the pool that are queued or in progress.", targetLabels...)
	queuedGauge     = newDesc("workflow_runs_queued", "The jobs for the pool that are queued.", targetLabels...)
	inProgressGauge = newDesc("workflow_runs_in_progress", "The jobs for the pool that are in progress.", targetLabels...)
	completedGauge  = newDesc("workflow_runs_completed", "The listed runs that have completed.", targetLabels...)
	unknownGauge    = newDesc("workflow_runs_unknown", "The runs, and the jobs for the pool, that have any other status.", targetLabels...)
)

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("horizontalrunnerautoscaler_"+name, help, append([]string{"horizontalrunnerautoscaler", "namespace"}, labels...), nil)
}

// collector reads the cache and the last polls at each scrape, so no series outlives its autoscaler.
type collector struct {
	cache  client.Reader
	poller *poller
}

// Describe sends nothing, which tells the registry that the series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	var all v1alpha1.HorizontalRunnerAutoscalerList
	if err := c.cache.List(context.Background(), &all, client.UnsafeDisableDeepCopy); err != nil {
		out <- prometheus.NewInvalidMetric(desiredGauge, err)
	}
	for _, hra := range all.Items {
		reconciling.Gauge(out, minReplicasGauge, &hra.Spec.MinReplicas, hra.Name, hra.Namespace)
		reconciling.Gauge(out, maxReplicasGauge, &hra.Spec.MaxReplicas, hra.Name, hra.Namespace)
		reconciling.Gauge(out, desiredGauge, hra.Status.DesiredReplicas, hra.Name, hra.Namespace)

		found, scope := c.poller.lastMeasurement(client.ObjectKeyFromObject(&hra))
		target := targetOf(&hra)
		send := func(desc *prometheus.Desc, value int32) {
			reconciling.Gauge(out, desc, &value, hra.Name, hra.Namespace, scope.Enterprise, scope.Organization, scope.Repository, strings.ToLower(target.kind), target.Name)
		}
		if runners := found.runners; runners != nil {
			send(suggestedGauge, runners.suggested)
			send(runnersGauge, runners.all)
			send(registeredGauge, runners.registered)
			send(busyGauge, runners.busy)
			send(refusedGauge, runners.refused)
		}
		if jobs := found.jobs; jobs != nil {
			send(necessaryGauge, jobs.queued+jobs.inProgress)
			send(queuedGauge, jobs.queued)
			send(inProgressGauge, jobs.inProgress)
			send(completedGauge, jobs.completedRuns)
			send(unknownGauge, jobs.other)
		}
	}
}
