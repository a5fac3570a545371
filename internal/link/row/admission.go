package row

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
)

// providerOf returns the other row that defines the kind of a custom resource.
func (r *Row) providerOf(ctx context.Context, o *object) (Provider, bool) {
	if r.Others == nil || manifest.BuiltIn(o.ref.Group) || r.memory.crdOf(o.name) >= 0 {
		return Provider{}, false
	}
	return r.Others.Provider(ctx, o.name, nil)
}

// awaitWebhooks holds a new custom resource back until the webhooks exist that its CRD's row is about to apply for it.
// That row applies them before the CRD, but the CRD may be left from an earlier run.
func (r *Row) awaitWebhooks(ctx context.Context, o *object) *apply.Failure {
	provider, _ := r.providerOf(ctx, o)
	for _, configuration := range provider.Webhooks {
		resource := cluster.ValidatingWebhooks
		if configuration.Kind == cluster.MutatingWebhooks.Kind {
			resource = cluster.MutatingWebhooks
		}
		err := r.client.Get(ctx, resource, "", configuration.Name, nil)
		if apierrors.IsNotFound(err) && r.Others.IsComingUp(ctx, provider.Row) {
			return &apply.Failure{Message: fmt.Sprintf("waiting for %s %s, which %q declares for it", configuration.Kind, configuration.Name, provider.Row), Retryable: true}
		}
	}
	return nil
}

// recentChange says why a refusal may yet pass, if it may.
func (r *Row) recentChange(ctx context.Context, o *object, failure *apply.Failure) string {
	// The row has waited for its own CRD to come into force.
	crd := ""
	if !manifest.BuiltIn(o.ref.Group) && r.memory.crdOf(o.name) < 0 {
		crd = o.kind.Plural + "." + o.kind.Group
	}
	if change := apply.RecentChange(ctx, r.client, failure, crd); change != "" {
		return change
	}
	if provider, found := r.providerOf(ctx, o); found && r.Others.IsComingUp(ctx, provider.Row) {
		return fmt.Sprintf("%q, which defines its kind, is still coming up", provider.Row)
	}
	return ""
}
