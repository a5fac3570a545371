package runners

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
)

// createFor creates a child, and says so in its owner's events.
func (e env) createFor(ctx context.Context, owner, child client.Object, kind string) error {
	err := controllerutil.SetControllerReference(owner, child, e.client.Scheme())
	if err == nil {
		err = e.client.Create(ctx, child)
	}
	if err != nil {
		return fmt.Errorf("creating a %s: %w", kind, err)
	}
	e.announce(ctx, owner, child, "Created", kind+" "+child.GetName())
	return nil
}

func (e env) listOwned(ctx context.Context, owner client.Object, list client.ObjectList, options ...client.ListOption) error {
	owned := client.MatchingFields{reconciling.OwnerIndex: string(owner.GetUID())}
	return e.client.List(ctx, list, append(options, client.InNamespace(owner.GetNamespace()), owned)...)
}

// getIfExists returns nil for an object that does not.
func getIfExists[T any, P interface {
	*T
	client.Object
}](ctx context.Context, from client.Reader, key client.ObjectKey) (P, error) {
	object := P(new(T))
	if err := from.Get(ctx, key, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// retryRefused is how soon a creation that the API server refused is tried again.
const retryRefused = 10 * time.Second

// refusal is the verdict on an object whose child could not be created.
func refusal(err error) plan.Verdict {
	if reconciling.Malformed(err) {
		return plan.Invalid(err)
	}
	return plan.Verdict{Reason: "CreateFailed", Message: err.Error()}
}

const inBackground = client.PropagationPolicy(metav1.DeletePropagationBackground)

func unchanged(object client.Object) client.Preconditions {
	return client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
}

// deleteFor deletes a child, unless that has changed since the decision was made.
func (e env) deleteFor(ctx context.Context, owner, child client.Object, kind string, options ...client.DeleteOption) error {
	if err := e.client.Delete(ctx, child, append(options, unchanged(child), inBackground)...); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("deleting %s %s: %w", kind, child.GetName(), err))
	}
	e.announce(ctx, owner, child, "Deleted", kind+" "+child.GetName())
	return nil
}

// announce gives the child as the related object, or events about different children would be merged into the first.
func (e env) announce(ctx context.Context, owner, child client.Object, verb, what string) {
	logr.FromContextOrDiscard(ctx).Info(verb + " " + what)
	e.events.Eventf(owner, child, corev1.EventTypeNormal, verb, "Reconcile", "%s %s", verb, what)
}

// logAndWarn follows the writing of a status. It logs a change of trouble, and warns of what the message has newly taken up.
func (e env) logAndWarn(ctx context.Context, object client.Object, before, after v1alpha1.Observation, warnings []string) {
	if change := plan.ChangeToLog(before, after); change != "" {
		logr.FromContextOrDiscard(ctx).Info(change)
	}
	for _, warning := range warnings {
		if strings.Contains(plan.Recorded(after).Message, warning) && !strings.Contains(plan.Recorded(before).Message, warning) {
			reconciling.Warn(ctx, e.events, object, "IneffectiveSpec", warning)
		}
	}
}

// controlledBy reports whether an object's controller is of one of our kinds.
func controlledBy(object client.Object, kind string) bool {
	owner := metav1.GetControllerOfNoCopy(object)
	return owner != nil && owner.Kind == kind && owner.APIVersion == v1alpha1.GroupVersion.String()
}
