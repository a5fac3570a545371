package runners

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
)

// pendingCleanupLabel marks a volume to be made available again. It has the value of its claim's runnerpod.ClaimLabel.
const pendingCleanupLabel = "pending-cleanup"

// claimTimeout bounds the wait for a claim to get its volume, and for one to be deleted.
const claimTimeout = time.Minute

// gateRetry is how soon a runner looks again whether the cache has the claims.
const gateRetry = time.Second

// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=persistentvolumes,verbs=get;list;watch;patch

// runnerOfClaim is empty for a claim that has the label, but not a name to go with it.
func runnerOfClaim(claim client.Object) string {
	runner := claim.GetLabels()[runnerpod.ClaimLabel] + runnerpod.Ordinal
	if !runnerpod.IsClaimOf(claim.GetName(), runner) {
		return ""
	}
	return runner
}

func (p *pass) createClaims(ctx context.Context) error {
	for _, claim := range runnerpod.Claims(p.runner) {
		err := p.live.Create(ctx, claim)
		if apierrors.IsAlreadyExists(err) {
			existing := &corev1.PersistentVolumeClaim{}
			if p.live.Get(ctx, client.ObjectKeyFromObject(claim), existing) == nil && runnerOfClaim(existing) == p.runner.Name {
				continue
			}
		}
		if err != nil {
			return fmt.Errorf("creating a claim: %w", err)
		}
	}
	return nil
}

// runnerOfVolume is the one whose claim a marked volume was bound to.
func runnerOfVolume(volume *corev1.PersistentVolume) (runner client.ObjectKey, found bool) {
	claim := volume.Spec.ClaimRef
	name := volume.Labels[pendingCleanupLabel] + runnerpod.Ordinal
	// The label's name is not ours alone.
	if claim == nil || !retained(volume) || !runnerpod.IsClaimOf(claim.Name, name) {
		return runner, false
	}
	return client.ObjectKey{Namespace: claim.Namespace, Name: name}, true
}

func requestRunnerOfVolume(_ context.Context, volume *corev1.PersistentVolume) []reconcile.Request {
	if runner, found := runnerOfVolume(volume); found {
		return []reconcile.Request{{NamespacedName: runner}}
	}
	return nil
}

func (r *runnerReconciler) mayHaveClaims(runner client.ObjectKey) (label client.MatchingLabels, may bool) {
	value, ofSet := strings.CutSuffix(runner.Name, runnerpod.Ordinal)
	return client.MatchingLabels{runnerpod.ClaimLabel: value}, ofSet && len(validation.IsValidLabelValue(value)) == 0 && r.runnerSets.IsOpen()
}

// claimsAreUnknown is true in the moments after a start, before the cache has the claims. Without the RunnerSet CRD it never will.
func (p *pass) claimsAreUnknown(ctx context.Context) bool {
	if p.runnerSets.IsOpen() || len(runnerpod.Claims(p.runner)) == 0 {
		return false
	}
	err := p.live.List(ctx, &v1alpha1.RunnerSetList{}, client.InNamespace(p.runner.Namespace), client.Limit(1))
	return !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err)
}

func (r *runnerReconciler) claimsOf(ctx context.Context, from client.Reader, runner client.ObjectKey) ([]corev1.PersistentVolumeClaim, error) {
	label, may := r.mayHaveClaims(runner)
	if !may {
		return nil, nil
	}
	var claims corev1.PersistentVolumeClaimList
	if err := from.List(ctx, &claims, client.InNamespace(runner.Namespace), label); err != nil {
		return nil, fmt.Errorf("listing the runner's claims: %w", err)
	}
	return slices.DeleteFunc(claims.Items, func(claim corev1.PersistentVolumeClaim) bool { return runnerOfClaim(&claim) != runner.Name }), nil
}

// releaseClaims is for a runner that will have no more pods. It reports whether a claim or a volume is still on its way.
func (r *runnerReconciler) releaseClaims(ctx context.Context, runner client.ObjectKey) (pending bool, err error) {
	claims, err := r.claimsOf(ctx, r.live, runner)
	if err != nil {
		return false, err
	}
	if len(claims) == 0 {
		return r.awaitsVolumes(ctx, runner)
	}
	pending = slices.ContainsFunc(claims, func(claim corev1.PersistentVolumeClaim) bool {
		return claim.DeletionTimestamp == nil || r.clock.Since(claim.DeletionTimestamp.Time) < claimTimeout
	})
	claims = slices.DeleteFunc(claims, func(claim corev1.PersistentVolumeClaim) bool {
		return claim.DeletionTimestamp != nil || r.provisioning(&claim)
	})
	if len(claims) == 0 {
		return pending, nil
	}
	// First, as nothing else will lead to the volumes.
	if err := r.markVolumes(ctx, claims); err != nil {
		return pending, fmt.Errorf("marking the runner's volumes: %w", err)
	}
	for _, claim := range claims {
		if failure := r.live.Delete(ctx, &claim, unchanged(&claim)); client.IgnoreNotFound(failure) != nil {
			err = errors.Join(err, fmt.Errorf("deleting claim %s: %w", claim.Name, failure))
		}
	}
	return pending, err
}

// provisioning reports whether a volume may be about to appear, which would be lost without its claim.
func (r *runnerReconciler) provisioning(claim *corev1.PersistentVolumeClaim) bool {
	asked := metav1.HasAnnotation(claim.ObjectMeta, "volume.kubernetes.io/storage-provisioner")
	return asked && claim.Spec.VolumeName == "" && r.clock.Since(claim.CreationTimestamp.Time) < claimTimeout
}

// markVolumes goes by the volumes' side of the binding, which comes first. After a race, two may name one claim.
func (r *runnerReconciler) markVolumes(ctx context.Context, claims []corev1.PersistentVolumeClaim) error {
	var volumes corev1.PersistentVolumeList
	if err := r.live.List(ctx, &volumes); err != nil {
		return err
	}
	for _, volume := range volumes.Items {
		bound := volume.Spec.ClaimRef
		if bound == nil || !retained(&volume) || !slices.ContainsFunc(claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.UID == bound.UID }) {
			continue
		}
		patch := reconciling.PatchFrom(volume.DeepCopy())
		metav1.SetMetaDataLabel(&volume.ObjectMeta, pendingCleanupLabel, claims[0].Labels[runnerpod.ClaimLabel])
		if err := r.live.Patch(ctx, &volume, patch); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (r *runnerReconciler) awaitsVolumes(ctx context.Context, runner client.ObjectKey) (bool, error) {
	label, may := r.mayHaveClaims(runner)
	if !may {
		return false, nil
	}
	var volumes corev1.PersistentVolumeList
	err := r.client.List(ctx, &volumes, client.MatchingLabels{pendingCleanupLabel: label[runnerpod.ClaimLabel]}, client.UnsafeDisableDeepCopy)
	return slices.ContainsFunc(volumes.Items, func(volume corev1.PersistentVolume) bool {
		owner, found := runnerOfVolume(&volume)
		return found && owner == runner && volume.Status.Phase != corev1.VolumeFailed
	}), err
}

// labelClaims gives the label to those claims of a StatefulSet that actions-runner-controller had yet to give it.
func (r *runnerReconciler) labelClaims(ctx context.Context, set *appsv1.StatefulSet) error {
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim, err := getIfExists[corev1.PersistentVolumeClaim](ctx, r.live, client.ObjectKey{Namespace: set.Namespace, Name: template.Name + "-" + runnerOfStatefulSet(set)})
		if claim != nil && !metav1.HasLabel(claim.ObjectMeta, runnerpod.ClaimLabel) {
			patch := client.MergeFrom(claim.DeepCopy())
			metav1.SetMetaDataLabel(&claim.ObjectMeta, runnerpod.ClaimLabel, set.Name)
			err = r.live.Patch(ctx, claim, patch)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("labelling the claims of StatefulSet %s: %w", set.Name, err)
		}
	}
	return nil
}

func retained(volume *corev1.PersistentVolume) bool {
	return volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain
}

// volumeReconciler makes a marked volume available, with its data.
type volumeReconciler struct {
	env
	// namespace is that of the claims whose volumes are ours. Empty means all.
	namespace string
}

func (r *volumeReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	volume := &corev1.PersistentVolume{}
	if err := r.client.Get(ctx, request.NamespacedName, volume); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// Cleared before it is Released, a volume could be bound to its old claim again.
	runner, found := runnerOfVolume(volume)
	if !found || volume.Status.Phase != corev1.VolumeReleased || r.namespace != "" && runner.Namespace != r.namespace {
		return reconcile.Result{}, nil
	}
	patch := reconciling.PatchFrom(volume.DeepCopy())
	volume.Spec.ClaimRef = nil
	delete(volume.Labels, pendingCleanupLabel)
	if err := r.live.Patch(ctx, volume, patch); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(fmt.Errorf("making the volume available: %w", err))
	}
	logr.FromContextOrDiscard(ctx).Info("Made available again", "runner", runner.String())
	return reconcile.Result{}, nil
}
