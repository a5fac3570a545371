package hooks

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/keep"
)

// mayDelete reports whether a live object under a hook's name is the hook's to delete.
func (h Hook) mayDelete(live *unstructured.Unstructured) bool {
	if h.keepPolicy() != "" || keep.Policy(h.Ref().GroupKind(), live.GetAnnotations()) != "" {
		return false
	}
	return IsHook(live) || h.Shared && h.runsToAnEnd()
}

// deleteAll deletes those of the hooks that a run has created, the last first. It only warns of a failure, as the hooks have done their work.
func (r *Runner) deleteAll(ctx context.Context, hooks []Hook, namespace, run string) {
	for _, hook := range slices.Backward(hooks) {
		err := r.deleteOne(ctx, hook, namespace, run)
		if err != nil && !kinds.Absent(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
			r.Log("warning: cannot delete the hook " + hook.Ref().String() + ": " + err.Error())
		}
	}
}

func (r *Runner) deleteOne(ctx context.Context, hook Hook, namespace, run string) error {
	target, err := r.target(ctx, hook, namespace)
	if err != nil {
		return err
	}
	var live unstructured.Unstructured
	if err := r.Client.Get(ctx, target.Resource, target.Ref.Namespace, target.Ref.Name, &live); err != nil {
		return err
	}
	if !hook.mayDelete(&live) || !strings.HasPrefix(live.GetAnnotations()[runAnnotation], run+"/") {
		return nil
	}
	return r.delete(ctx, target, &live)
}

func (r *Runner) delete(ctx context.Context, target apply.Target, live *unstructured.Unstructured) error {
	return r.Client.Delete(ctx, target.Resource, target.Ref.Namespace, target.Ref.Name, metav1.NewUIDPreconditions(string(live.GetUID())))
}
