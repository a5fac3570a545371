package autoscale

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/access"
	"github.com/crdlink/crdlink/internal/github"
)

// secretRetry is how soon missing credentials are looked for again. That asks nothing of GitHub.
const secretRetry = 5 * time.Second

// poller measures an autoscaler's metrics once a period, however often it is reconciled. Otherwise each step of the
// busy metric would bring on the next, and each delivery would cost quota.
type poller struct {
	cache  client.Reader
	access *access.Access
	period time.Duration

	mu    sync.Mutex
	polls map[client.ObjectKey]poll
}

type poll struct {
	question question
	replicas int32
	err      error
	next     time.Time
}

// question is what the user has asked to be measured. A new one is answered at once.
type question struct {
	Autoscaler, Target types.UID
	Metrics            []v1alpha1.Metric
	Scope              v1alpha1.Scope
	Labels             []string
	Credentials        *v1alpha1.CredentialsSource
}

func (p *poller) latest(ctx context.Context, hra *autoscaler, target *deployment, now time.Time) poll {
	key, template := client.ObjectKeyFromObject(hra), target.Spec.Template.Spec
	q := question{hra.UID, target.UID, hra.Spec.DeepCopy().Metrics, template.Scope, template.Labels, credentialsOf(hra, target).DeepCopy()}
	p.mu.Lock()
	last := p.polls[key]
	p.mu.Unlock()
	if now.Before(last.next) && equality.Semantic.DeepEqual(last.question, q) {
		return last
	}
	fresh := poll{question: q, next: now.Add(p.period)}
	fresh.replicas, fresh.err = p.measure(ctx, q, target)
	if wait, limited := access.RetryAfter(fresh.err, now); limited {
		fresh.next = now.Add(wait)
	} else if errors.Is(fresh.err, access.ErrNoCredentials) {
		fresh.next = now.Add(min(p.period, secretRetry))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.polls[key] = fresh
	return fresh
}

func (p *poller) forget(key client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.polls, key)
}

// measure gives the first result above zero.
func (p *poller) measure(ctx context.Context, q question, target *deployment) (replicas int32, err error) {
	api, err := p.access.Client(ctx, target.Namespace, q.Credentials)
	if err != nil {
		return 0, err
	}
	for _, metric := range q.Metrics {
		if isQueueMetric(metric) {
			replicas, err = countJobs(ctx, api, repositories(metric, q.Scope), q.Labels)
		} else {
			var busy int32
			busy, err = p.countBusy(ctx, api, target)
			replicas = stepByBusy(metric, replicasOf(target), busy)
		}
		if err != nil || replicas > 0 {
			break
		}
	}
	return replicas, err
}

func replicasOf(target *deployment) int32 { return ptr.Deref(target.Spec.Replicas, 1) }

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
