package autoscale

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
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

// measurement is what one poll has found. The counts of a metric that was not asked are nil.
type measurement struct {
	replicas int32
	runners  *runnerCounts
	jobs     *jobCounts
}

type runnerCounts struct {
	suggested, all, registered, busy int32
	// refused are not listed as busy, but GitHub has refused to remove them.
	refused int32
}

type jobCounts struct {
	queued, inProgress int32
	// completedRuns were listed all the same. other counts the runs and the jobs that have none of these statuses.
	completedRuns, other int32
}

// measure gives the first result above zero. With no metric, it only tries the credentials.
func (p *poller) measure(ctx context.Context, q question, target *plan.Pool) (found measurement, err error) {
	api, err := p.access.Client(ctx, target.Object.GetNamespace(), q.Credentials)
	if err != nil {
		return found, err
	}
	if len(q.Metrics) == 0 {
		_, err = api.Runners(ctx, github.Scope(q.Scope), p.period)
	}
	for _, metric := range q.Metrics {
		if isQueueMetric(metric) {
			found.jobs = &jobCounts{}
			*found.jobs, err = countJobs(ctx, api, repositories(metric, q.Scope), q.Labels)
			found.replicas = found.jobs.queued + found.jobs.inProgress
		} else {
			found.runners = &runnerCounts{}
			*found.runners, err = p.countRunners(ctx, api, target)
			found.runners.suggested = stepByBusy(metric, plan.Replicas(&target.Spec), found.runners.busy)
			found.replicas = found.runners.suggested
		}
		if err != nil || found.replicas > 0 {
			break
		}
	}
	return found, err
}

// countRunners counts draining runners too. It goes by the pool's name, since pools may have the same selector.
func (p *poller) countRunners(ctx context.Context, api *github.Client, target *plan.Pool) (count runnerCounts, err error) {
	listing, err := api.Runners(ctx, github.Scope(target.Runner().Scope), p.period)
	if err != nil {
		return count, err
	}
	var runners v1alpha1.RunnerList
	own := client.MatchingLabels(target.NameLabel())
	if err := p.cache.List(ctx, &runners, client.InNamespace(target.Object.GetNamespace()), own, client.UnsafeDisableDeepCopy); err != nil {
		return count, fmt.Errorf("listing the runners of %s: %w", target.Object.GetName(), err)
	}
	refused := map[string]bool{}
	for i := range runners.Items {
		refused[runners.Items[i].Name] = plan.Recorded(runners.Items[i].Status.Observation).Message == plan.WaitingForJob
	}
	// The pods that actions-runner-controller made for a set have no Runners.
	if target.Kind == plan.RunnerSetKind {
		var pods corev1.PodList
		if err := p.cache.List(ctx, &pods, client.InNamespace(target.Object.GetNamespace()), own, client.UnsafeDisableDeepCopy); err != nil {
			return count, fmt.Errorf("listing the pods of %s: %w", target.Object.GetName(), err)
		}
		for i := range pods.Items {
			if _, known := refused[pods.Items[i].Name]; !known {
				refused[pods.Items[i].Name] = false
			}
		}
	}
	for name, wasRefused := range refused {
		count.all++
		listed, registered := listing.ByName[name]
		if registered {
			count.registered++
		}
		if listed.Busy {
			count.busy++
		} else if wasRefused {
			count.refused++
		}
	}
	return count, nil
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

func countJobs(ctx context.Context, api *github.Client, repositories, labels []string) (count jobCounts, err error) {
	for _, repository := range repositories {
		runs, err := api.Runs(ctx, repository)
		if err != nil {
			return count, err
		}
		for _, run := range runs {
			count.add(run, labels)
		}
	}
	return count, nil
}

func (c *jobCounts) add(run github.Run, labels []string) {
	switch run.Status {
	case github.Queued, github.InProgress:
	case github.Completed:
		c.completedRuns++
	default:
		c.other++
	}
	for _, job := range run.Jobs {
		switch {
		case !canRun(labels, job.Labels), job.Status == github.Completed:
		case job.Status == github.Queued:
			c.queued++
		case job.Status == github.InProgress:
			c.inProgress++
		default:
			c.other++
		}
	}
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
