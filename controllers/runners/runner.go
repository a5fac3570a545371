package runners

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
)

const (
	runnerFinalizer = "runner.actions.summerwind.dev"

	registrationTimeout = 10 * time.Minute
	// staleOnline is how long GitHub may go on showing a dead runner as online.
	staleOnline = 2 * time.Minute
	// nodeTimeout is how long after its grace period a node may take to confirm a pod's deletion.
	nodeTimeout = time.Minute
	// These four waits are never longer than the sync period.
	cleanUpRetry = 30 * time.Second
	eagerPoll    = 10 * time.Second
	busyRetry    = time.Minute
	// shortestLife paces the replacement of pods that exit with 0 before any listing has shown them.
	shortestLife = 5 * time.Second

	// soon asks for another pass, after a step that no watch reports.
	soon = time.Millisecond
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runners,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runners/status;runners/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods/finalizers,verbs=update

type runnerReconciler struct {
	env
	defaults runnerpod.Defaults
	// runnerSets opens once that kind, and the kinds that only its runners need, can be read.
	runnerSets reconciling.Gate
	failures   backoffs
}

// pass is one look at one runner. Its steps change the Runner's status, which save writes.
type pass struct {
	*runnerReconciler
	runner       *v1alpha1.Runner
	registration *v1alpha1.Registration
	saved        *v1alpha1.RunnerStatus
	// pod is nil if the runner has none.
	pod      *corev1.Pod
	progress runnerpod.Progress
	// statefulSet is set if the pod is that of one that actions-runner-controller left.
	statefulSet *appsv1.StatefulSet
	// wait is when to look again, if no watch says so first.
	wait time.Duration
}

func (r *runnerReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	runner := &v1alpha1.Runner{}
	if err := r.client.Get(ctx, request.NamespacedName, runner); apierrors.IsNotFound(err) {
		r.failures.forget(request.NamespacedName)
		return r.removeStray(ctx, request.NamespacedName)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if runner.DeletionTimestamp == nil {
		if err := r.setFinalizer(ctx, runner, runnerFinalizer, controllerutil.AddFinalizer); err != nil {
			return reconcile.Result{}, err
		}
	}
	p := r.newPass(runner)
	if err := p.findPod(ctx); err != nil {
		return reconcile.Result{}, err
	}
	err := p.run(ctx)
	// A step that failed before any verdict leaves nothing to say about this generation.
	if runner.Status.ObservedGeneration == runner.Generation {
		err = errors.Join(err, client.IgnoreNotFound(p.save(ctx)))
	}
	return reconcile.Result{RequeueAfter: p.wait}, err
}

func (r *runnerReconciler) newPass(runner *v1alpha1.Runner) *pass {
	return &pass{runnerReconciler: r, runner: runner, registration: &runner.Status.Registration, saved: runner.Status.DeepCopy()}
}

func (p *pass) run(ctx context.Context) error {
	// Deletion comes first: an invalid spec must not hold the finalizer.
	if p.runner.DeletionTimestamp != nil {
		return p.finalize(ctx)
	}
	if p.registration.Draining {
		return p.renew(ctx)
	}
	if err := plan.ValidateRunner(p.runner); err != nil {
		p.report(cmp.Or(p.runner.Status.State, v1alpha1.RunnerPending), plan.Invalid(err))
		return nil
	}
	if !p.registration.PodCreated {
		return p.start(ctx)
	}
	if !p.ended() {
		p.observe(ctx)
		if err := p.markPod(ctx); err != nil {
			return err
		}
	}
	if state := p.runner.Status.State; state != v1alpha1.RunnerFinished && state != v1alpha1.RunnerFailed {
		return nil
	}
	p.doubtToken(ctx)
	if p.pooled() {
		return nil
	}
	return p.renewAfterBackoff(ctx)
}

// doubtToken is for a runner that has ended. Its exit code tells nothing, as some images exit with 0 when they cannot register.
func (p *pass) doubtToken(ctx context.Context) {
	if p.registration.ID != 0 || p.pod == nil || p.progress.Terminating || p.registration.Generation != p.runner.Generation {
		return
	}
	if gitHub, err := p.access.Client(ctx, p.runner.Namespace, p.credentials()); err == nil {
		gitHub.DoubtRegistrationToken(p.scope(), runnerpod.Token(p.pod))
	}
}

// pooled runners are replaced by their set. Any other gets a fresh pod.
func (p *pass) pooled() bool { return controlledBy(p.runner, replicaSetKind) }

// warnings about a pooled runner's spec are its pool's to give.
func (p *pass) warnings() []string {
	if p.pooled() {
		return nil
	}
	return runnerpod.Warnings(&p.runner.Spec)
}

// stray reports whether the Runner exists only in memory, for the sake of a pod that has outlived it.
func (p *pass) stray() bool { return p.runner.ResourceVersion == "" }

func (p *pass) key() client.ObjectKey { return client.ObjectKeyFromObject(p.runner) }

func (p *pass) report(state v1alpha1.RunnerState, verdict plan.Verdict) {
	p.runner.Status.State = state
	verdict.WithWarnings(p.warnings()).Record(&p.runner.Status.Observation, p.runner.Generation)
}

// reportState is for a runner that is not ready, and whose state is the reason.
func (p *pass) reportState(state v1alpha1.RunnerState, message string) {
	p.report(state, plan.Verdict{Reason: string(state), Message: message})
}

// reportGitHub shows a failure to use GitHub, and tries again when that may help.
func (p *pass) reportGitHub(state v1alpha1.RunnerState, err error) {
	verdict, wait := p.gitHubFailure(err)
	p.report(state, verdict)
	p.wait = wait
}

// save keeps what a stray runner has learnt, which is its ID, on its pod.
func (p *pass) save(ctx context.Context) error {
	if p.stray() {
		return p.markPod(ctx)
	}
	if equality.Semantic.DeepEqual(p.saved, &p.runner.Status) {
		return nil
	}
	if err := p.client.Status().Update(ctx, p.runner); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	// Removal gives its own warnings, and a pool speaks for its runners until they fail.
	if !p.registration.Draining && (!p.pooled() || p.runner.Status.State == v1alpha1.RunnerFailed) {
		p.logAndWarn(ctx, p.runner, p.saved.Observation, p.runner.Status.Observation, p.warnings())
	}
	p.saved = p.runner.Status.DeepCopy()
	return nil
}

// setFinalizer takes controllerutil's AddFinalizer or RemoveFinalizer.
func (e env) setFinalizer(ctx context.Context, object client.Object, finalizer string, change func(client.Object, string) bool) error {
	changed := object.DeepCopyObject().(client.Object)
	if !change(changed, finalizer) {
		return nil
	}
	if err := e.client.Patch(ctx, changed, reconciling.PatchFrom(object)); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("changing the finalizer %s: %w", finalizer, err))
	}
	object.SetFinalizers(changed.GetFinalizers())
	object.SetResourceVersion(changed.GetResourceVersion())
	return nil
}
