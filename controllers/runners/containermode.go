package runners

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
)

// The rights for accounts are optional, and in config/deploy/runners/container-mode.yaml.
// +kubebuilder:rbac:groups="",resources=secrets,verbs=list;delete
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=list;delete

// linkedKinds are what container hooks make, in the order of their deletion. A Job would replace its pod.
var linkedKinds = []schema.GroupVersionKind{
	batchv1.SchemeGroupVersion.WithKind("Job"), corev1.SchemeGroupVersion.WithKind("Pod"), corev1.SchemeGroupVersion.WithKind("Secret"),
}

// createAccount gives the account the pod's second owner too, or a foreground deletion would take a running job's rights.
func (p *pass) createAccount(ctx context.Context) error {
	for _, object := range runnerpod.Account(p.key()) {
		err := p.createOwn(ctx, object)
		if apierrors.IsForbidden(err) {
			return fmt.Errorf("containerMode needs an account; set serviceAccountName, or give the controller the rights in config/deploy/runners/container-mode.yaml: %w", err)
		}
		if err != nil {
			return fmt.Errorf("creating the runner's account: %w", err)
		}
	}
	return nil
}

// createOwn is content with an object that an earlier pass made.
func (p *pass) createOwn(ctx context.Context, object client.Object) error {
	if err := p.setOwners(ctx, object); err != nil {
		return err
	}
	refused := p.live.Create(ctx, object)
	if !apierrors.IsAlreadyExists(refused) {
		return refused
	}
	object.SetOwnerReferences(nil)
	if err := p.live.Get(ctx, p.key(), object); err != nil || madeForRunner(object) {
		return err
	}
	return fmt.Errorf("%w, and is not this runner's; rename the runner, or set serviceAccountName", refused)
}

// adoptAccount gives the second owner to an account that actions-runner-controller made, if the controller has the rights.
func (p *pass) adoptAccount(ctx context.Context) error {
	for _, object := range runnerpod.Account(p.key()) {
		err := p.live.Get(ctx, p.key(), object)
		if err == nil && madeForRunner(object) && !hasCoOwner(object) {
			patch := reconciling.PatchFrom(object.DeepCopyObject().(client.Object))
			err = cmp.Or(p.addCoOwner(ctx, object), p.live.Patch(ctx, object, patch))
		}
		if client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("taking over the runner's account: %w", err)
		}
	}
	return nil
}

// deleteAccount is not held up by missing rights, with which there is seldom an account.
func (p *pass) deleteAccount(ctx context.Context) error {
	for _, object := range slices.Backward(runnerpod.Account(p.key())) {
		err := p.live.Get(ctx, p.key(), object)
		if err == nil && madeForRunner(object) {
			err = p.live.Delete(ctx, object, unchanged(object))
		}
		if apierrors.IsForbidden(err) {
			if p.pod != nil && runnerpod.NeedsAccount(&p.runner.Spec) {
				reconciling.Warn(ctx, p.events, p.runner, reasonCleanUpFailed, fmt.Sprintf("delete the ServiceAccount, Role and RoleBinding %s yourself: %v", p.key(), err))
			}
			return nil
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting the runner's account: %w", err)
		}
	}
	return nil
}

// cleanUpJob is for a runner that has stopped. It takes away the rights first, so that nothing more can be made.
func (p *pass) cleanUpJob(ctx context.Context) error {
	if p.registration.OwnAccount {
		if err := p.deleteAccount(ctx); err != nil {
			return err
		}
	}
	if p.pod == nil || !controllerutil.ContainsFinalizer(p.pod, runnerpod.LinkedFinalizer) {
		return nil
	}
	err := p.deleteLinked(ctx)
	// Hooks of the user's own worked before the controller's role had these rights.
	if apierrors.IsForbidden(err) && !runnerpod.InContainerMode(&p.runner.Spec) {
		reconciling.Warn(ctx, p.events, p.runner, reasonCleanUpFailed, err.Error())
	} else if err != nil {
		return err
	}
	return p.setFinalizer(ctx, p.pod, runnerpod.LinkedFinalizer, controllerutil.RemoveFinalizer)
}

func (p *pass) deleteLinked(ctx context.Context) error {
	for _, kind := range linkedKinds {
		if err := p.deleteLinkedOf(ctx, kind); err != nil {
			return fmt.Errorf("deleting the %ss labelled %s=%s: %w", kind.Kind, runnerpod.LinkedLabel, p.pod.Name, err)
		}
	}
	return nil
}

func (p *pass) deleteLinkedOf(ctx context.Context, kind schema.GroupVersionKind) error {
	// The hooks can label nothing with a name that is too long for a label.
	if len(validation.IsValidLabelValue(p.pod.Name)) > 0 {
		return nil
	}
	var linked metav1.PartialObjectMetadataList
	linked.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := p.live.List(ctx, &linked, client.InNamespace(p.pod.Namespace), client.MatchingLabels{runnerpod.LinkedLabel: p.pod.Name}); err != nil {
		return err
	}
	for _, object := range linked.Items {
		if object.DeletionTimestamp != nil {
			continue
		}
		object.SetGroupVersionKind(kind)
		if err := p.live.Delete(ctx, &object, client.Preconditions{UID: &object.UID}, inBackground); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
