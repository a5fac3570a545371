package autoscale

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/internal/runners/github"
)

const (
	defaultUpThreshold, defaultDownThreshold = "0.8", "0.3"
	defaultUpFactor, defaultDownFactor       = "1.3", "0.7"
)

// measure gives the first result above zero. With no metric, it only tries the credentials.
func (p *poller) measure(ctx context.Context, q question, target *deployment) (replicas int32, err error) {
	api, err := p.access.Client(ctx, target.Namespace, q.Credentials)
	if err != nil {
		return 0, err
	}
	if len(q.Metrics) == 0 {
		_, err = api.Runners(ctx, github.Scope(q.Scope), p.period)
	}
	for _, metric := range q.Metrics {
		if isQueueMetric(metric) {
			replicas, err = countJobs(ctx, api, repositories(metric, q.Scope), q.Labels)
		} else {
			var busy int32
			busy, err = p.countBusy(ctx, api, target)
			replicas = stepByBusy(metric, plan.Replicas(&target.Spec), busy)
		}
		if err != nil || replicas > 0 {
			break
		}
	}
	return replicas, err
}

// countBusy counts the target's busy runners, draining ones too.
func (p *poller) countBusy(ctx context.Context, api *github.Client, target *deployment) (busy int32, err error) {
	listing, err := api.Runners(ctx, github.Scope(target.Spec.Template.Spec.Scope), p.period)
	if err != nil {
		return 0, err
	}
	var runners v1alpha1.RunnerList
	own := client.MatchingLabels{v1alpha1.DeploymentNameLabel: target.Name}
	if err := p.cache.List(ctx, &runners, client.InNamespace(target.Namespace), own, client.UnsafeDisableDeepCopy); err != nil {
		return 0, fmt.Errorf("listing the runners of %s: %w", target.Name, err)
	}
	for i := range runners.Items {
		if listing.ByName[runners.Items[i].Name].Busy {
			busy++
		}
	}
	return busy, nil
}

// repositories names, each once, those whose jobs the queue metric counts.
func repositories(metric v1alpha1.Metric, scope v1alpha1.Scope) []string {
	if scope.Repository != "" {
		return []string{scope.Repository}
	}
	names := sets.New[string]()
	for _, name := range metric.RepositoryNames {
		names.Insert(strings.ToLower(scope.Organization + "/" + name))
	}
	return sets.List(names)
}

func countJobs(ctx context.Context, api *github.Client, repositories, labels []string) (count int32, err error) {
	for _, repository := range repositories {
		jobs, err := api.Jobs(ctx, repository)
		if err != nil {
			return 0, err
		}
		for _, job := range jobs {
			if canRun(labels, job.Labels) {
				count++
			}
		}
	}
	return count, nil
}

// stepByBusy is the busy metric: one step from the current replicas. Its arithmetic is exact, as floating point makes
// 62 of 90 × 0.7.
func stepByBusy(m v1alpha1.Metric, replicas, busy int32) int32 {
	if replicas == 0 {
		return 0
	}
	share := big.NewRat(int64(busy), int64(replicas))
	up := share.Cmp(exact(m.ScaleUpThreshold, defaultUpThreshold)) >= 0
	down := share.Cmp(exact(m.ScaleDownThreshold, defaultDownThreshold)) < 0
	switch {
	case up && m.ScaleUpAdjustment > 0:
		return saturate(int64(replicas) + int64(m.ScaleUpAdjustment))
	case up:
		_, ceiling := multiply(replicas, exact(m.ScaleUpFactor, defaultUpFactor))
		return ceiling
	case down && m.ScaleDownAdjustment > 0:
		return max(replicas-m.ScaleDownAdjustment, 0)
	case down:
		floor, _ := multiply(replicas, exact(m.ScaleDownFactor, defaultDownFactor))
		return floor
	}
	return replicas
}

// exact reads a number that checkFields has passed.
func exact(number, fallback v1alpha1.Decimal) *big.Rat {
	value, _ := new(big.Rat).SetString(string(cmp.Or(number, fallback)))
	return value
}

func multiply(replicas int32, factor *big.Rat) (floor, ceiling int32) {
	product := new(big.Int).Mul(big.NewInt(int64(replicas)), factor.Num())
	whole, rest := product.QuoRem(product, factor.Denom(), new(big.Int))
	if whole.Cmp(big.NewInt(math.MaxInt32)) >= 0 {
		return math.MaxInt32, math.MaxInt32
	}
	return int32(whole.Int64()), int32(whole.Int64()) + int32(rest.Sign())
}

// canRun reports whether a pool has every label that a job asks for.
func canRun(pool, job []string) bool {
	lacks := func(label string) bool { return !strings.EqualFold(label, "self-hosted") && !containsFold(pool, label) }
	return len(job) > 0 && !slices.ContainsFunc(job, lacks)
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
