package runners

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
)

const replicaSetKind = "RunnerReplicaSet"

// createBurst bounds one pass, so that a mistyped replica count can be corrected before it is reached.
const createBurst = 100

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerreplicasets,verbs=get;list;watch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerreplicasets/status,verbs=update
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerreplicasets/finalizers,verbs=update
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runners,verbs=list;watch;create;delete

// setReconciler scales without asking GitHub. It goes by its Runners' statuses, and their finalizer makes any deletion safe.
type setReconciler struct {
	env
	failures backoffs
}

func (r *setReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	set := &v1alpha1.RunnerReplicaSet{}
	if err := r.client.Get(ctx, request.NamespacedName, set); apierrors.IsNotFound(err) || set.DeletionTimestamp != nil {
		r.failures.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	var runners v1alpha1.RunnerList
	// Copying every runner on each one's change would be most of a large pool's cost. Nothing here changes them.
	if err := r.listOwned(ctx, set, &runners, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	status, verdict := plan.Tally(plan.Replicas(&set.Spec), runners.Items)
	wait := r.failures.of(request.NamespacedName).Remaining(r.clock.Now())
	scaling := plan.Scale(&set.Spec, runners.Items, wait == 0)
	if err := plan.ValidateSet(set); err != nil {
		// It can still shrink, or no rollout could get rid of it.
		verdict = plan.Invalid(err)
		scaling.Create = 0
	}
	deleteErr := r.deleteRunners(ctx, set, scaling.Delete)
	createErr := r.createRunners(ctx, set, min(scaling.Create, createBurst))
	if createErr != nil {
		verdict = refusal(createErr)
		wait = retryRefused
	}
	if standsAlone(set) && verdict.Ready && plan.Replicas(&set.Spec) == 0 {
		verdict, wait = r.checkAccess(ctx, set.Namespace, &set.Spec.Template.Spec, verdict)
	}
	return reconcile.Result{RequeueAfter: wait}, errors.Join(deleteErr, r.report(ctx, set, status, verdict))
}

// standsAlone reports whether a set has no pool to check its template and speak for it.
func standsAlone(set *v1alpha1.RunnerReplicaSet) bool {
	return !controlledBy(set, plan.DeploymentKind) && !controlledBy(set, plan.RunnerSetKind)
}

func (r *setReconciler) report(ctx context.Context, set *v1alpha1.RunnerReplicaSet, status v1alpha1.PoolStatus, verdict plan.Verdict) error {
	var warnings []string
	if standsAlone(set) {
		warnings = runnerpod.Warnings(&set.Spec.Template.Spec)
	}
	before := set.Status.DeepCopy()
	status.Observation = set.Status.Observation
	set.Status = status
	verdict.WithWarnings(warnings).Record(&set.Status.Observation, set.Generation)
	if equality.Semantic.DeepEqual(*before, set.Status) {
		return nil
	}
	err := r.client.Status().Update(ctx, set)
	if err == nil && standsAlone(set) {
		r.logAndWarn(ctx, set, before.Observation, set.Status.Observation, warnings)
	}
	return client.IgnoreNotFound(err)
}

// deleteRunners goes on after an error, so that one runner cannot hold up the others.
func (r *setReconciler) deleteRunners(ctx context.Context, set *v1alpha1.RunnerReplicaSet, runners []*v1alpha1.Runner) (errs error) {
	for _, runner := range runners {
		errs = errors.Join(errs, r.deleteFor(ctx, set, runner.DeepCopy(), "runner"))
	}
	if errs == nil && slices.ContainsFunc(runners, func(runner *v1alpha1.Runner) bool { return runner.Status.State == v1alpha1.RunnerFailed }) {
		r.failures.extend(client.ObjectKeyFromObject(set), r.clock.Now())
	}
	return errs
}

func (r *setReconciler) createRunners(ctx context.Context, set *v1alpha1.RunnerReplicaSet, count int) error {
	for range count {
		runner := plan.NewRunner(set)
		runner.Finalizers = []string{runnerFinalizer}
		if err := r.createFor(ctx, set, runner, "runner"); err != nil {
			return err
		}
	}
	return nil
}
