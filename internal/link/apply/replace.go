package apply

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/keep"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

var errTerminating = &Failure{Message: "the old object is still being deleted", Retryable: true}

func (w *write) isFailedJob() bool {
	if w.Ref.GroupKind() != manifest.JobKind || w.live.GetDeletionTimestamp() != nil || w.whyNotReplace() != "" {
		return false
	}
	return new(readiness.Judge).Object(w.live, nil).Verdict == readiness.Failed
}

// whyNotReplace returns the user's next step, or nothing if the object may be replaced.
func (w *write) whyNotReplace() string {
	reason := w.Irreplaceable
	if policy := keep.Policy(w.Ref.GroupKind(), w.live.GetAnnotations()); policy != "" {
		reason = "it is annotated " + policy
	}
	switch {
	case reason != "":
		return "undo the edit, or delete the object yourself: crdlink does not replace it, since " + reason
	case !w.Replace && w.Ref.GroupKind() == manifest.ClaimKind:
		return "undo the edit, or have it deleted, with its data, and created again with " + w.Advise(w.Ref, "replace", "True")
	case !w.Replace:
		return "undo the edit, or have it deleted and created again with " + w.Advise(w.Ref, "replace", "True")
	}
	return ""
}

// checkCreation asks whether the server would create the object, were the old one gone.
func (w *write) checkCreation(ctx context.Context) error {
	err := w.Client.DryRun().Create(ctx, w.Resource, w.Ref.Namespace, w.object)
	// The old object holds the name, and maybe an address, a port or a share of a quota.
	if err == nil || apierrors.IsAlreadyExists(err) || saysAny(err.Error(), []string{"is already allocated", "exceeded quota"}) {
		return nil
	}
	return err
}

// replace deletes the old object, so that the next request creates the new one.
func (w *write) replace(ctx context.Context, reason string) error {
	if err := w.checkCreation(ctx); err != nil {
		return err
	}
	err := w.client.Delete(ctx, w.Resource, w.Ref.Namespace, w.Ref.Name, metav1.NewUIDPreconditions(string(w.live.GetUID())))
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	w.result = Result{Action: Replaced, Reason: reason}
	if w.DryRun {
		return nil
	}
	w.Log("Replacing " + w.Ref.String() + ", since " + reason)
	if err := w.Client.Get(ctx, w.Resource, w.Ref.Namespace, w.Ref.Name, nil); !apierrors.IsNotFound(err) {
		return errTerminating
	}
	// What was left out for the old object's sake belongs in the new one.
	*w = write{Applier: w.Applier, Target: w.Target, Request: w.Request, client: w.client, taken: fieldpath.NewSet(), result: w.result}
	return kjson.Unmarshal(w.body, &w.object)
}
