package runners

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/internal/runners/github"
)

var (
	deploymentReplicas = prometheus.NewDesc("runnerdeployment_spec_replicas", "The replicas that a RunnerDeployment asks for.", []string{"runnerdeployment", "namespace"}, nil)
	runnerSetReplicas  = prometheus.NewDesc("runnerset_spec_replicas", "The replicas that a RunnerSet asks for.", []string{"runnerset", "namespace"}, nil)
	rateLimit          = prometheus.NewDesc("github_rate_limit", "The requests that GitHub allows an hour, by its latest answer.", nil, nil)
	rateRemaining      = prometheus.NewDesc("github_rate_limit_remaining", "The requests that are left of those.", nil, nil)
)

// collector reads the cache at each scrape, so no series is missing after a restart or outlives its object.
type collector struct {
	cache      client.Reader
	runnerSets reconciling.Gate
	gitHub     *github.Pool
}

func (*collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{deploymentReplicas, runnerSetReplicas, rateLimit, rateRemaining} {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	var deployments v1alpha1.RunnerDeploymentList
	if err := c.cache.List(context.Background(), &deployments, client.UnsafeDisableDeepCopy); err != nil {
		out <- prometheus.NewInvalidMetric(deploymentReplicas, err)
	}
	for _, deployment := range deployments.Items {
		reconciling.Gauge(out, deploymentReplicas, deployment.Spec.Replicas, deployment.Name, deployment.Namespace)
	}
	var sets v1alpha1.RunnerSetList
	if c.runnerSets.IsOpen() {
		if err := c.cache.List(context.Background(), &sets, client.UnsafeDisableDeepCopy); err != nil {
			out <- prometheus.NewInvalidMetric(runnerSetReplicas, err)
		}
	}
	for _, set := range sets.Items {
		reconciling.Gauge(out, runnerSetReplicas, set.Spec.Replicas, set.Name, set.Namespace)
	}
	if rate := c.gitHub.Rate(); rate != nil {
		reconciling.Gauge(out, rateLimit, &rate.Limit)
		reconciling.Gauge(out, rateRemaining, &rate.Remaining)
	}
}
