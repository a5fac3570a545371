package runners

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerdeployments;runnersets,verbs=get;list;watch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerdeployments/status;runnersets/status,verbs=update
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerdeployments/finalizers;runnersets/finalizers,verbs=update
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerreplicasets,verbs=list;watch;create;patch;delete

// poolReconciler rolls out the RunnerDeployments, or the RunnerSets.
type poolReconciler struct {
	env
	kind         string
	commonLabels []string
}

func (r *poolReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := plan.EmptyPool(r.kind)
	if err := r.client.Get(ctx, request.NamespacedName, object); err != nil || object.GetDeletionTimestamp() != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	pool := plan.PoolOf(object, r.commonLabels)
	var sets v1alpha1.RunnerReplicaSetList
	if err := r.listOwned(ctx, object, &sets); err != nil {
		return reconcile.Result{}, err
	}
	var statefulSets appsv1.StatefulSetList
	if r.kind == plan.RunnerSetKind {
		if err := r.listOwned(ctx, object, &statefulSets); err != nil {
			return reconcile.Result{}, err
		}
	}
	rollout := plan.Roll(pool, sets.Items, countStatefulSets(statefulSets.Items))
	var wait time.Duration
	var err error
	if invalid := plan.ValidatePool(pool); invalid != nil {
		rollout.Verdict = plan.Invalid(invalid)
	} else if rollout.Current != nil {
		err = r.advance(ctx, pool, rollout, statefulSets.Items)
	} else if refused := r.createFor(ctx, object, plan.NewSet(pool), "replica set"); refused != nil {
		rollout.Verdict = refusal(refused)
		wait = retryRefused
	}
	if rollout.Verdict.Ready && plan.Replicas(&pool.Spec) == 0 {
		rollout.Verdict, wait = r.checkAccess(ctx, request.Namespace, pool.Runner(), rollout.Verdict)
	}
	return reconcile.Result{RequeueAfter: wait}, errors.Join(err, r.report(ctx, pool, rollout))
}

func (r *poolReconciler) report(ctx context.Context, pool plan.Pool, rollout plan.Rollout) error {
	before := pool.Status.DeepCopy()
	rollout.Status.Observation = pool.Status.Observation
	*pool.Status = rollout.Status
	if selector, err := metav1.LabelSelectorAsSelector(pool.Selector()); err == nil {
		pool.Status.Selector = selector.String()
	}
	warnings := pool.Warnings()
	rollout.Verdict.WithWarnings(warnings).Record(&pool.Status.Observation, pool.Object.GetGeneration())
	if equality.Semantic.DeepEqual(before, pool.Status) {
		return nil
	}
	err := r.client.Status().Update(ctx, pool.Object)
	if err == nil {
		r.logAndWarn(ctx, pool.Object, before.Observation, pool.Status.Observation, warnings)
	}
	return client.IgnoreNotFound(err)
}

func (r *poolReconciler) advance(ctx context.Context, pool plan.Pool, rollout plan.Rollout, statefulSets []appsv1.StatefulSet) error {
	err := r.resize(ctx, pool.Object, rollout.Current, plan.Replicas(&pool.Spec))
	for _, set := range rollout.Drain {
		err = errors.Join(err, r.resize(ctx, pool.Object, set, 0))
	}
	for _, set := range rollout.Delete {
		err = errors.Join(err, r.deleteFor(ctx, pool.Object, set, "replica set"))
	}
	if rollout.DrainStatefulSets {
		err = errors.Join(err, r.markForDraining(ctx, pool.Object, statefulSets))
	}
	return err
}

func (r *poolReconciler) resize(ctx context.Context, pool client.Object, set *v1alpha1.RunnerReplicaSet, replicas int32) error {
	if plan.Replicas(&set.Spec) == replicas {
		return nil
	}
	patch := client.MergeFrom(set.DeepCopy())
	set.Spec.Replicas = &replicas
	if err := r.client.Patch(ctx, set, patch); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("scaling replica set %s: %w", set.Name, err))
	}
	r.announce(ctx, pool, set, "Scaled", fmt.Sprintf("replica set %s to %d", set.Name, replicas))
	return nil
}
