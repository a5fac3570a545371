package autoscale

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/access"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
)

const (
	// pollWait is how long a pass waits for the poll that it starts. A slower one ends in the background, so that
	// GitHub never holds up reservations, schedules or the status.
	pollWait = 2 * time.Second
	// secretRetry is how soon missing credentials are looked for again. That asks nothing of GitHub.
	secretRetry = 5 * time.Second
)

// poller measures an autoscaler's metrics once a period, however often it is reconciled. Otherwise each step of the
// busy metric would bring on the next, and each delivery would cost quota.
type poller struct {
	cache  client.Reader
	access *access.Access
	clock  clock.PassiveClock
	period time.Duration
	// life is the controller's. A poll may outlive the pass that starts it.
	life context.Context
	// queue is told when a poll has ended.
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]

	mu    sync.Mutex
	polls map[client.ObjectKey]*pollState
}

// question is what the user has asked to be measured. A new one is polled at once.
type question struct {
	Autoscaler, Target types.UID
	Metrics            []v1alpha1.Metric
	Scope              v1alpha1.Scope
	Labels             []string
	Credentials        *v1alpha1.CredentialsSource
}

type answer struct {
	replicas int32
	err      error
	// next is when to poll again. It is zero while a poll runs.
	next time.Time
}

type pollState struct {
	question question
	answer   answer
	// measured is that of the last poll that succeeded.
	measured measurement
	cancel   context.CancelFunc
}

var errUnanswered = errors.New("waiting for GitHub's first answer")

// Start makes the poller a source of the controller.
func (p *poller) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	p.life, p.queue = ctx, queue
	return nil
}

// String keeps the controller's log from printing every field.
func (p *poller) String() string { return "polls of GitHub" }

// latest gives the last answer, after a new poll if one is due. The poll may read target after the call has returned.
func (p *poller) latest(hra *autoscaler, target *plan.Pool) answer {
	key := client.ObjectKeyFromObject(hra)
	template := target.Runner()
	q := question{hra.UID, target.Object.GetUID(), hra.Spec.DeepCopy().Metrics, template.Scope, template.Labels, credentialsOf(hra, target).DeepCopy()}
	in, ended := p.startIfDue(key, q, target)
	if ended != nil {
		select {
		case <-ended:
		case <-time.After(pollWait):
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return in.answer
}

func (p *poller) startIfDue(key client.ObjectKey, q question, target *plan.Pool) (in *pollState, ended <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	in = p.polls[key]
	switch {
	case in == nil:
		in = &pollState{question: q, answer: answer{err: errUnanswered}}
	case !equality.Semantic.DeepEqual(in.question, q):
		in.cancel()
		in = &pollState{question: q, answer: answer{err: errUnanswered}}
	case in.answer.next.IsZero() || in.answer.next.After(p.clock.Now()):
		return in, nil
	}
	p.polls[key] = in
	in.answer.next = time.Time{}
	ctx, cancel := context.WithCancel(p.life)
	in.cancel = cancel
	go p.poll(ctx, key, in, target)
	return in, ctx.Done()
}

// poll cancels its context once the answer is in.
func (p *poller) poll(ctx context.Context, key client.ObjectKey, in *pollState, target *plan.Pool) {
	measured, err := p.measure(ctx, in.question, target)
	now := p.clock.Now()
	wait := p.period
	if limit, limited := access.RetryAfter(err, now); limited {
		wait = limit
	} else if errors.Is(err, access.ErrNoCredentials) {
		wait = min(wait, secretRetry)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() == nil {
		in.answer = answer{measured.replicas, err, now.Add(wait)}
		if err == nil {
			in.measured = measured
		}
		p.queue.Add(reconcile.Request{NamespacedName: key})
	}
	in.cancel()
}

func (p *poller) lastMeasurement(key client.ObjectKey) (measurement, v1alpha1.Scope) {
	p.mu.Lock()
	defer p.mu.Unlock()
	in := cmp.Or(p.polls[key], &pollState{})
	return in.measured, in.question.Scope
}

func (p *poller) forget(key client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in := p.polls[key]; in != nil {
		in.cancel()
		delete(p.polls, key)
	}
}
