package autoscale

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/runners/internal/access"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/controllers/runners/internal/webhook"
)

const (
	groupsTimeout = 5 * time.Second
	storeTimeout  = 30 * time.Second
	maxUnmatched  = 1000
)

var onConflict = wait.Backoff{Steps: 12, Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1}

// receiver turns the webhook's jobs into reservations.
type receiver struct {
	client  client.Client
	live    client.Reader
	targets targets
	access  *access.Access
	clock   clock.PassiveClock
	log     logr.Logger
	asking  singleflight.Group
	// unmatched are the repositories and labels that were logged as fitting no pool.
	unmatched *lru.Cache

	// writing is held during a write. Deliveries that arrive meanwhile gather in waiting, and share the next one:
	// a matrix sends hundreds at once.
	writing sync.Mutex
	mu      sync.Mutex
	waiting map[client.ObjectKey][]*delivery
}

type delivery struct {
	job webhook.Job
	err error
}

// pool is an autoscaler that takes the webhook's jobs, and its target.
type pool struct {
	hra    *autoscaler
	target *plan.Pool
}

func (p pool) template() *v1alpha1.RunnerSpec { return p.target.Runner() }

func (r *receiver) receive(ctx context.Context, job webhook.Job) (string, error) {
	pools, err := r.pools(ctx)
	if err != nil {
		return "", err
	}
	hra := r.choose(ctx, pools, job)
	if !job.Completed {
		r.noteFit(job, hra != nil)
	}
	if hra == nil {
		return "ignored: no autoscaler with a workflowJob trigger has runners for this job", nil
	}
	key := client.ObjectKeyFromObject(hra)
	if err := r.store(ctx, key, job); err != nil {
		return "", fmt.Errorf("recording job %d on the autoscaler %s: %w", job.ID, key, err)
	}
	return fmt.Sprintf("recorded job %d on the autoscaler %s", job.ID, key), nil
}

// noteFit logs the first of a series of like jobs that fit no pool. GitHub sends those of its own runners too.
func (r *receiver) noteFit(job webhook.Job, fits bool) {
	labels := strings.Join(job.Labels, ",")
	kind := [2]string{job.Repository, labels}
	r.mu.Lock()
	defer r.mu.Unlock()
	if fits {
		r.unmatched.Remove(kind)
	} else if _, logged := r.unmatched.Get(kind); !logged {
		r.unmatched.Add(kind, nil)
		r.log.Info("A job fits no pool with a workflowJob trigger; a pool must list each of its labels but self-hosted", "repository", job.Repository, "labels", labels)
	}
}

// pools shares memory with the cache, so its result must not be changed.
func (r *receiver) pools(ctx context.Context) (pools []pool, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	var all v1alpha1.HorizontalRunnerAutoscalerList
	if err := r.client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing autoscalers: %w", err)
	}
	for i := range all.Items {
		hra := &all.Items[i]
		if _, onJobs := jobTrigger(hra.Spec); !onJobs || hra.DeletionTimestamp != nil || targetOf(hra).checkKind() != nil || oldestOfTarget(hra, all.Items) != hra {
			continue
		}
		target, err := r.targets.cached(ctx, targetOf(hra))
		if err != nil {
			return nil, err
		}
		if target != nil {
			pools = append(pools, pool{hra, target})
		}
	}
	return pools, nil
}

// choose gives the autoscaler that has heard of the job, or else the best one that can run it, or nil.
func (r *receiver) choose(ctx context.Context, pools []pool, job webhook.Job) *autoscaler {
	for _, p := range pools {
		if record := readRecord(p.hra); record.knows(job.ID) {
			return p.hra
		}
	}
	// A pool that may be able to run the job is the last resort: a runner too many costs less than a job that waits.
	var unconfirmed *autoscaler
	fit := candidates(pools, job)
	for _, p := range fit {
		group := p.template().Group
		if p.template().Repository != "" || group == "" && len(fit) == 1 {
			return p.hra
		}
		groups, err := r.visibleGroups(ctx, p, job.Repository)
		if err != nil {
			r.log.Info("Could not tell which runner groups a repository may use", "repository", job.Repository, "cause", err.Error())
		}
		if containsFold(groups, cmp.Or(group, "Default")) {
			return p.hra
		}
		// The default group may have been renamed.
		if err != nil || group == "" {
			unconfirmed = cmp.Or(unconfirmed, p.hra)
		}
	}
	return unconfirmed
}

// candidates gives the pools whose scope and labels fit a job: the narrowest scope first, and in it the fewest
// labels, so that a plain job does not take a special runner.
func candidates(pools []pool, job webhook.Job) []pool {
	owner, _, _ := strings.Cut(job.Repository, "/")
	distance := func(p pool) int {
		t := p.template()
		return slices.Index([]bool{
			strings.EqualFold(t.Repository, job.Repository),
			t.Organization != "" && strings.EqualFold(t.Organization, owner),
			t.Enterprise != "" && strings.EqualFold(t.Enterprise, job.Enterprise),
		}, true)
	}
	fit := slices.DeleteFunc(slices.Clone(pools), func(p pool) bool { return distance(p) < 0 || !canRun(p.template().Labels, job.Labels) })
	slices.SortFunc(fit, func(a, b pool) int {
		return cmp.Or(distance(a)-distance(b), len(a.template().Labels)-len(b.template().Labels),
			cmp.Compare(a.hra.Namespace, b.hra.Namespace), cmp.Compare(a.hra.Name, b.hra.Name))
	})
	return fit
}

// visibleGroups names the runner groups that a repository may use. Deliveries that ask at once share one request.
func (r *receiver) visibleGroups(ctx context.Context, p pool, repository string) ([]string, error) {
	groups, err, _ := r.asking.Do(string(p.hra.UID)+repository, func() (any, error) {
		ctx, cancel := context.WithTimeout(ctx, groupsTimeout)
		defer cancel()
		api, err := r.access.Client(ctx, p.hra.Namespace, credentialsOf(p.hra, p.target))
		if err != nil {
			return nil, err
		}
		owner, _, _ := strings.Cut(repository, "/")
		return api.VisibleGroups(ctx, owner, repository)
	})
	names, _ := groups.([]string)
	return names, err
}

// store returns once the job is in the cluster, by this call's write or by another's.
func (r *receiver) store(ctx context.Context, key client.ObjectKey, job webhook.Job) error {
	own := &delivery{job: job}
	r.mu.Lock()
	r.waiting[key] = append(r.waiting[key], own)
	r.mu.Unlock()

	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	batch := r.waiting[key]
	delete(r.waiting, key)
	r.mu.Unlock()
	if len(batch) == 0 {
		return own.err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, err := amend(ctx, r.client, r.live, key, r.clock, func(rs *reservations) {
		for _, d := range batch {
			d.err = rs.record(d.job)
		}
	})
	for _, d := range batch {
		d.err = cmp.Or(err, d.err)
	}
	return own.err
}

// amend reads an autoscaler, changes and settles its reservations, and writes it if that made a difference.
func amend(ctx context.Context, writer client.Writer, live client.Reader, key client.ObjectKey, clock clock.PassiveClock, change func(*reservations)) (hra *autoscaler, err error) {
	err = retry.RetryOnConflict(onConflict, func() error {
		before := &autoscaler{}
		if err := live.Get(ctx, key, before); err != nil {
			return err
		}
		hra = before.DeepCopy()
		rs := readReservations(hra)
		change(rs)
		rs.write(hra, clock.Now())
		if equality.Semantic.DeepEqual(before, hra) {
			return nil
		}
		return writer.Patch(ctx, hra, reconciling.PatchFrom(before))
	})
	return hra, err
}
