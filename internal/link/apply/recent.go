package apply

import (
	"context"
	"regexp"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// SettleTime is how long a webhook, a policy or a CRD counts as new after a change, and how long its refusals are then tried again.
const SettleTime = 10 * time.Second

var (
	refusingWebhook = regexp.MustCompile(`admission webhook "([^"]+)" denied`)
	refusingPolicy  = regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)' with binding '([^']+)'`)

	policies = cluster.NewResource("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", false)
	bindings = cluster.NewResource("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", false)
)

// RecentChange says what is behind a refusal and has only just changed, if anything has. crd is empty unless the object's
// CRD may be that. Whatever the user may not read counts as settled.
func RecentChange(ctx context.Context, client *cluster.Client, failure *Failure, crd string) string {
	changed := func(query cluster.Query) (recently bool) {
		query.MetadataOnly = true
		_, _ = client.List(ctx, query, func(item cluster.Item) { recently = recently || changedRecently(item) })
		return recently
	}
	named := func(resource cluster.Resource, name string) bool {
		return changed(cluster.Query{Resource: resource, Fields: cluster.Named(name)})
	}
	if match := refusingPolicy.FindStringSubmatch(failure.Message); match != nil && (named(policies, match[1]) || named(bindings, match[2])) {
		return "its admission policy has only just changed"
	}
	if match := refusingWebhook.FindStringSubmatch(failure.Message); match != nil {
		recently, service := findWebhook(ctx, client, match[1])
		if recently || service != nil && changed(cluster.Query{Resource: cluster.EndpointSlices, Namespace: service.Namespace, Labels: discoveryv1.LabelServiceName + "=" + service.Name}) {
			return "its webhook has only just started or changed"
		}
	}
	if crd != "" && named(cluster.CRDs, crd) {
		return "its CRD has only just changed"
	}
	return ""
}

func findWebhook(ctx context.Context, client *cluster.Client, name string) (recently bool, service *admissionregistrationv1.ServiceReference) {
	for _, resource := range []cluster.Resource{cluster.MutatingWebhooks, cluster.ValidatingWebhooks} {
		_, _ = client.List(ctx, cluster.Query{Resource: resource}, func(item cluster.Item) {
			var configuration admissionregistrationv1.ValidatingWebhookConfiguration // the fields in use are those of both kinds
			_ = item.Into(&configuration)
			for _, webhook := range configuration.Webhooks {
				if webhook.Name == name {
					recently = recently || changedRecently(item)
					service = webhook.ClientConfig.Service
				}
			}
		})
	}
	return recently, service
}

func changedRecently(item cluster.Item) bool {
	var object metav1.PartialObjectMetadata
	_ = item.Into(&object) // without a time, it counts as settled
	last := object.CreationTimestamp.Time
	for _, entry := range object.ManagedFields {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return time.Since(last) < SettleTime
}
