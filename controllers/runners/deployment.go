package runners

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerdeployments,verbs=get;list;watch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerdeployments/status,verbs=update
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerdeployments/finalizers,verbs=update
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerreplicasets,verbs=list;watch;create;patch;delete

type deploymentReconciler struct{ env }

func (r *deploymentReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	deployment := &v1alpha1.RunnerDeployment{}
	if err := r.client.Get(ctx, request.NamespacedName, deployment); err != nil || deployment.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var sets v1alpha1.RunnerReplicaSetList
	if err := r.client.List(ctx, &sets, client.InNamespace(deployment.Namespace), client.MatchingFields{reconciling.OwnerIndex: string(deployment.UID)}); err != nil {
		return reconcile.Result{}, err
	}
	rollout := plan.Roll(deployment, sets.Items)
	var wait time.Duration
	var err error
	if invalid := plan.ValidateDeployment(deployment); invalid != nil {
		rollout.Verdict = plan.Invalid(invalid)
	} else if rollout.Current != nil {
		err = r.advance(ctx, deployment, rollout)
	} else if refused := r.createFor(ctx, deployment, plan.NewSet(deployment), "replica set"); refused != nil {
		rollout.Verdict = refusal(refused)
		wait = retryRefused
	}
	template := &deployment.Spec.Template.Spec
	if rollout.Verdict.Ready && plan.Replicas(&deployment.Spec) == 0 {
		rollout.Verdict, wait = r.checkAccess(ctx, deployment.Namespace, template, rollout.Verdict)
	}

	before := deployment.DeepCopy()
	rollout.Status.Observation = deployment.Status.Observation
	deployment.Status = rollout.Status
	if selector, err := metav1.LabelSelectorAsSelector(plan.Selector(deployment)); err == nil {
		deployment.Status.Selector = selector.String()
	}
	warnings := runnerpod.Warnings(template)
	rollout.Verdict.WithWarnings(warnings).Record(&deployment.Status.Observation, deployment.Generation)
	if equality.Semantic.DeepEqual(before.Status, deployment.Status) {
		return reconcile.Result{RequeueAfter: wait}, err
	}
	statusErr := r.client.Status().Update(ctx, deployment)
	if statusErr == nil {
		r.logAndWarn(ctx, deployment, before.Status.Observation, deployment.Status.Observation, warnings)
	}
	return reconcile.Result{RequeueAfter: wait}, errors.Join(err, client.IgnoreNotFound(statusErr))
}

func (r *deploymentReconciler) advance(ctx context.Context, deployment *v1alpha1.RunnerDeployment, rollout plan.Rollout) error {
	err := r.resize(ctx, deployment, rollout.Current, plan.Replicas(&deployment.Spec))
	for _, set := range rollout.Drain {
		err = errors.Join(err, r.resize(ctx, deployment, set, 0))
	}
	for _, set := range rollout.Delete {
		err = errors.Join(err, r.deleteFor(ctx, deployment, set, "replica set"))
	}
	return err
}

func (r *deploymentReconciler) resize(ctx context.Context, deployment *v1alpha1.RunnerDeployment, set *v1alpha1.RunnerReplicaSet, replicas int32) error {
	if plan.Replicas(&set.Spec) == replicas {
		return nil
	}
	patch := client.MergeFrom(set.DeepCopy())
	set.Spec.Replicas = &replicas
	if err := r.client.Patch(ctx, set, patch); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("scaling replica set %s: %w", set.Name, err))
	}
	r.announce(ctx, deployment, set, "Scaled", fmt.Sprintf("replica set %s to %d", set.Name, replicas))
	return nil
}
