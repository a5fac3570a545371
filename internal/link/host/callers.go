package host

import (
	"bytes"
	"context"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// caller is an object for which the API server calls Services of one namespace. It may be another row's, or the operator's own work.
type caller struct {
	ref      manifest.Ref
	services []admissionregistrationv1.ServiceReference
}

func watchCallers(ctx context.Context, client *cluster.Client, namespace string, changed func()) (caches []*cluster.Cache[caller]) {
	for _, resource := range []cluster.Resource{cluster.MutatingWebhooks, cluster.ValidatingWebhooks, cluster.APIServices, cluster.CRDs} {
		summarise := func(item cluster.Item) (caller, bool) {
			// Most CRDs are large, and call nothing.
			if item.Gone || !bytes.Contains(item.Raw, []byte(`"namespace":"`+namespace+`"`)) {
				return caller{}, false
			}
			obj, err := item.Object(resource)
			if err != nil {
				return caller{}, false
			}
			services := slices.DeleteFunc(servicesCalledBy(obj), func(called admissionregistrationv1.ServiceReference) bool { return called.Namespace != namespace })
			return caller{manifest.RefOf(obj), services}, len(services) > 0
		}
		caches = append(caches, cluster.Watch(ctx, client, cluster.Query{Resource: resource}, summarise, changed))
	}
	return caches
}

// webhookPorts adds to the row's own those that the cluster has callers for. What the user may not read counts as having none.
func (p *pod) webhookPorts(ctx context.Context, spec *corev1.PodSpec) ([]int32, error) {
	ports := slices.Clone(p.WebhookPorts)
	services := map[string]*corev1.Service{}
	for _, cache := range p.callers {
		_ = cache.Reach(ctx, "")
		callers, _ := cache.Items()
		for _, one := range callers {
			for _, called := range one.services {
				if services[called.Name] == nil {
					services[called.Name] = &corev1.Service{}
					_, _ = p.sources.get(ctx, cluster.Services, called.Name, services[called.Name])
				}
				port, served := p.Route.ContainerPort(services[called.Name], ptr.Deref(called.Port, defaultWebhookPort))
				if !served || !p.listensOn(port, spec) {
					continue
				}
				if err := p.checkReachable(one.ref, called.Name); err != nil {
					return nil, err
				}
				ports = append(ports, port)
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports), nil
}

// listensOn leaves out a port that, of several containers, this one does not declare.
func (p *pod) listensOn(port int32, spec *corev1.PodSpec) bool {
	declared := containerOf(spec, p.Container).Ports
	return len(spec.Containers) == 1 || slices.ContainsFunc(declared, func(one corev1.ContainerPort) bool { return one.ContainerPort == port })
}
