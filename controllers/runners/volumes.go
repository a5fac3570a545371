package runners

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
)

// pendingCleanupLabel marks a volume to be made available again. It has the value of its claim's runnerpod.ClaimLabel.
const pendingCleanupLabel = "pending-cleanup"

// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;list;watch;create;delete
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

// claimsOf returns those of a runner's claims that are not being deleted.
func (r *runnerReconciler) claimsOf(ctx context.Context, from client.Reader, runner client.ObjectKey) ([]corev1.PersistentVolumeClaim, error) {
	value, ofSet := strings.CutSuffix(runner.Name, runnerpod.Ordinal)
	if !ofSet || !r.runnerSets.IsOpen() {
		return nil, nil
	}
	var claims corev1.PersistentVolumeClaimList
	if err := from.List(ctx, &claims, client.InNamespace(runner.Namespace), client.MatchingLabels{runnerpod.ClaimLabel: value}); err != nil {
		return nil, fmt.Errorf("listing the runner's claims: %w", err)
	}
	return slices.DeleteFunc(claims.Items, func(claim corev1.PersistentVolumeClaim) bool {
		return claim.DeletionTimestamp != nil || runnerOfClaim(&claim) != runner.Name
	}), nil
}

// releaseClaims is for a runner that will have no more pods. It marks the volumes first, as only a claim leads to its volume.
func (r *runnerReconciler) releaseClaims(ctx context.Context, runner client.ObjectKey) error {
	claims, err := r.claimsOf(ctx, r.live, runner)
	for _, claim := range claims {
		failure := r.markVolume(ctx, &claim)
		if failure == nil {
			failure = client.IgnoreNotFound(r.live.Delete(ctx, &claim, unchanged(&claim)))
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("releasing claim %s: %w", claim.Name, failure))
		}
	}
	return err
}

func (r *runnerReconciler) markVolume(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	// Kubernetes binds the volume first, so a claim that names none may have one all the same.
	var options []client.ListOption
	if name := claim.Spec.VolumeName; name != "" {
		options = append(options, client.MatchingFields{metav1.ObjectNameField: name})
	}
	var volumes corev1.PersistentVolumeList
	if err := r.live.List(ctx, &volumes, options...); err != nil {
		return err
	}
	for _, volume := range volumes.Items {
		if bound := volume.Spec.ClaimRef; bound != nil && bound.UID == claim.UID && retained(&volume) {
			patch := patchFrom(volume.DeepCopy())
			metav1.SetMetaDataLabel(&volume.ObjectMeta, pendingCleanupLabel, claim.Labels[runnerpod.ClaimLabel])
			if err := r.live.Patch(ctx, &volume, patch); client.IgnoreNotFound(err) != nil {
				return err
			}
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
	claim := volume.Spec.ClaimRef
	if claim == nil || volume.Status.Phase != corev1.VolumeReleased || !retained(volume) {
		return reconcile.Result{}, nil
	}
	// The label's name is not ours alone.
	if !runnerpod.IsClaimOf(claim.Name, volume.Labels[pendingCleanupLabel]+runnerpod.Ordinal) || r.namespace != "" && claim.Namespace != r.namespace {
		return reconcile.Result{}, nil
	}
	patch := patchFrom(volume.DeepCopy())
	volume.Spec.ClaimRef = nil
	delete(volume.Labels, pendingCleanupLabel)
	if err := r.live.Patch(ctx, volume, patch); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(fmt.Errorf("making the volume available: %w", err))
	}
	logr.FromContextOrDiscard(ctx).Info("Made available again", "claim", claim.Namespace+"/"+claim.Name)
	return reconcile.Result{}, nil
}
