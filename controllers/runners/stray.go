package runners

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
)

// drainAnnotation is on a StatefulSet of actions-runner-controller's once its RunnerSet has enough runners of its own.
// It is empty, or else says "REASON: MESSAGE" of the trouble that its removal has met.
const drainAnnotation = "actions.summerwind.dev/drain-v1"

// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=get;list;watch;patch;delete

// remains are what has a runner's name, though no Runner does. Somebody has removed that one's finalizer, or
// actions-runner-controller made the runner for a RunnerSet.
type remains struct {
	// Either may be nil.
	pod         *corev1.Pod
	statefulSet *appsv1.StatefulSet
}

// removeStray drains the remains of a runner, and then releases its claims.
func (r *runnerReconciler) removeStray(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	cached, cacheErr := r.findRemains(ctx, r.client, key)
	claims, err := r.claimsOf(ctx, r.client, key)
	if err := errors.Join(cacheErr, err); err != nil || cached == (remains{}) && len(claims) == 0 {
		return reconcile.Result{}, err
	}
	// What follows rests on objects being absent, for which a cache cannot vouch.
	if err := r.live.Get(ctx, key, &v1alpha1.Runner{}); !apierrors.IsNotFound(err) {
		return reconcile.Result{}, err
	}
	found, err := r.findRemains(ctx, r.live, key)
	switch {
	case err != nil, !found.ours():
		return reconcile.Result{}, err
	case found.pod != nil && !r.abandoned(found.pod):
		return r.drainStray(ctx, found)
	case found.statefulSet != nil:
		return reconcile.Result{}, r.deleteStatefulSet(ctx, found.statefulSet)
	}
	pending, err := r.releaseClaims(ctx, key)
	if pending {
		return reconcile.Result{RequeueAfter: min(cleanUpRetry, r.syncPeriod)}, err
	}
	return reconcile.Result{}, err
}

func (r *runnerReconciler) deleteStatefulSet(ctx context.Context, set *appsv1.StatefulSet) error {
	if err := r.labelClaims(ctx, set); err != nil {
		return err
	}
	return r.deleteFor(ctx, set, set, "StatefulSet")
}

func (r *runnerReconciler) findRemains(ctx context.Context, from client.Reader, key client.ObjectKey) (found remains, err error) {
	found.pod, err = getIfExists[corev1.Pod](ctx, from, key)
	name, ofSet := strings.CutSuffix(key.Name, runnerpod.Ordinal)
	if err != nil || !ofSet || name == "" || found.pod != nil && madeForRunner(found.pod) {
		return found, err
	}
	// Opening the gate brings another pass for each StatefulSet and claim.
	if !r.runnerSets.IsOpen() {
		return remains{}, nil
	}
	found.statefulSet, err = getIfExists[appsv1.StatefulSet](ctx, from, client.ObjectKey{Namespace: key.Namespace, Name: name})
	return found, err
}

func (found remains) ours() bool {
	if found.statefulSet != nil && !controlledBy(found.statefulSet, plan.RunnerSetKind) {
		return false
	}
	if found.pod == nil || madeForRunner(found.pod) {
		return true
	}
	owner := metav1.GetControllerOfNoCopy(found.pod)
	_, ofRunnerSet := found.pod.Labels[v1alpha1.RunnerSetNameLabel]
	return ofRunnerSet && owner != nil && owner.Kind == "StatefulSet" && owner.Name+runnerpod.Ordinal == found.pod.Name
}

func (r *runnerReconciler) drainStray(ctx context.Context, found remains) (reconcile.Result, error) {
	p := r.newPass(&v1alpha1.Runner{ObjectMeta: metav1.ObjectMeta{Namespace: found.pod.Namespace, Name: found.pod.Name}})
	p.statefulSet = found.statefulSet
	p.setPod(found.pod)
	p.adopt()
	// With its second owner, the pod outlasts the deletion of its RunnerSet.
	if err := p.markPod(ctx); err != nil {
		return reconcile.Result{}, err
	}
	if set := found.statefulSet; set != nil {
		// Before the pod goes, or it would be made again.
		if !plan.MayRun(p.progress) || p.progress.Terminating {
			if err := r.deleteStatefulSet(ctx, set); err != nil {
				return reconcile.Result{}, err
			}
			p.statefulSet = nil
		} else if !draining(set) {
			return reconcile.Result{}, nil
		}
	}
	if p.statefulSet == nil {
		_, err := p.remove(ctx)
		return reconcile.Result{RequeueAfter: p.wait}, err
	}
	err := p.removeWithStatefulSet(ctx)
	return reconcile.Result{RequeueAfter: p.wait}, err
}

// removeWithStatefulSet keeps on the StatefulSet what a Runner's status would say.
func (p *pass) removeWithStatefulSet(ctx context.Context) error {
	set := p.statefulSet
	before := set.Annotations[drainAnnotation]
	if reason, message, found := strings.Cut(before, ": "); found {
		p.registration.Draining = true
		p.report(v1alpha1.RunnerDraining, plan.Verdict{Reason: reason, Message: message})
	}
	if _, err := p.remove(ctx); err != nil {
		return err
	}
	trouble := ""
	if verdict := plan.Recorded(p.runner.Status.Observation); verdict.HoldsUpRemoval() {
		trouble = verdict.Reason + ": " + verdict.Message
	}
	if trouble == before {
		return nil
	}
	patch := client.MergeFrom(set.DeepCopy())
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, drainAnnotation, trouble)
	return client.IgnoreNotFound(p.live.Patch(ctx, set, patch))
}

func runnerOfStatefulSet(set client.Object) string { return set.GetName() + runnerpod.Ordinal }

func draining(set *appsv1.StatefulSet) bool {
	return set.DeletionTimestamp != nil || metav1.HasAnnotation(set.ObjectMeta, drainAnnotation)
}

func countStatefulSets(sets []appsv1.StatefulSet) (count plan.StatefulSets) {
	for i := range sets {
		if draining(&sets[i]) {
			count.Draining++
			if trouble := sets[i].Annotations[drainAnnotation]; trouble != "" {
				count.Trouble = max(count.Trouble, fmt.Sprintf("runner %s: %s", runnerOfStatefulSet(&sets[i]), trouble))
			}
		} else {
			count.Serving++
		}
	}
	return count
}

func (e env) markForDraining(ctx context.Context, pool client.Object, sets []appsv1.StatefulSet) (errs error) {
	for i := range sets {
		set := &sets[i]
		if draining(set) {
			continue
		}
		patch := client.MergeFrom(set.DeepCopy())
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, drainAnnotation, "")
		if err := e.client.Patch(ctx, set, patch); err != nil {
			errs = errors.Join(errs, client.IgnoreNotFound(fmt.Errorf("draining StatefulSet %s: %w", set.Name, err)))
			continue
		}
		e.announce(ctx, pool, set, "Draining", "StatefulSet "+set.Name)
	}
	return errs
}
