// Package v1 validates Sites. The manager also converts them, since their versions say how.
package v1

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	webv1 "github.com/crdlink/crdlink/examples/site-operator/api/v1"
)

// +kubebuilder:webhook:path=/validate-web-example-com-v1-site,mutating=false,failurePolicy=fail,sideEffects=None,groups=web.example.com,resources=sites,verbs=create;update,versions=v1,name=vsite.web.example.com,admissionReviewVersions=v1

// SetupSiteWebhookWithManager registers the webhooks.
func SetupSiteWebhookWithManager(mgr ctrl.Manager) error {
	return ctrl.NewWebhookManagedBy(mgr, &webv1.Site{}).WithValidator(siteValidator{}).Complete()
}

type siteValidator struct{}

func (siteValidator) ValidateCreate(_ context.Context, site *webv1.Site) (admission.Warnings, error) {
	if len(validation.IsFullyQualifiedDomainName(nil, site.Spec.Host)) > 0 {
		return nil, fmt.Errorf("nobody could visit %q: a site's host is a full name, such as shop.example.com", site.Spec.Host)
	}
	return nil, nil
}

func (v siteValidator) ValidateUpdate(ctx context.Context, _, site *webv1.Site) (admission.Warnings, error) {
	return v.ValidateCreate(ctx, site)
}

func (siteValidator) ValidateDelete(context.Context, *webv1.Site) (admission.Warnings, error) {
	return nil, nil
}
