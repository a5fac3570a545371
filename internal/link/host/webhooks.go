package host

import (
	"cmp"
	"fmt"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/hostroute"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
)

const defaultWebhookPort = 443

// findWebhookPorts tells each process of the workload on which of its ports the API server calls it.
func (w *hosted) findWebhookPorts(route hostroute.Route, objects []manifest.Object, request Request) error {
	services := servicesIn(w.ref.Namespace, objects, request.Namespace)
	for _, caller := range objects {
		for _, called := range servicesCalledBy(caller.Unstructured) {
			service := services[called.Name]
			if service == nil || called.Namespace != w.ref.Namespace {
				continue
			}
			port, served := route.ContainerPort(service, ptr.Deref(called.Port, defaultWebhookPort))
			if !served {
				continue
			}
			p := w.processOn(port)
			if err := p.checkReachable(manifest.RefOf(caller.Unstructured), called.Name); err != nil {
				return fmt.Errorf("%s: %w", caller.Origin, err)
			}
			if !slices.Contains(p.WebhookPorts, port) {
				p.WebhookPorts = append(p.WebhookPorts, port)
			}
		}
	}
	return nil
}

// checkReachable fails if the API server has no way to call the process for an object. An APIService also needs a pod behind its Service.
func (p *Process) checkReachable(caller manifest.Ref, service string) error {
	if p.Simulated || p.Routed && caller.Kind != cluster.APIServices.Kind {
		return nil
	}
	return &apply.Failure{Message: fmt.Sprintf("%s calls %s through Service %s, and this cluster cannot reach a process on this machine; "+
		"build an image of the operator and name it in image_deps, or use a sandbox with simulated pods", caller, p.Name, service)}
}

// processOn returns the process whose container declares a port, or else the first.
func (w *hosted) processOn(port int32) *Process {
	for _, c := range w.template.Spec.Containers {
		declares := slices.ContainsFunc(c.Ports, func(declared corev1.ContainerPort) bool { return declared.ContainerPort == port })
		if i := slices.IndexFunc(w.processes, func(p Process) bool { return p.Container == c.Name }); declares && i >= 0 {
			return &w.processes[i]
		}
	}
	return &w.processes[0]
}

// servicesIn leaves out a malformed Service, which the API server will refuse.
func servicesIn(namespace string, objects []manifest.Object, defaultNamespace string) map[string]*corev1.Service {
	services := map[string]*corev1.Service{}
	for _, obj := range objects {
		if obj.GroupVersionKind().GroupKind() != manifest.ServiceKind || cmp.Or(obj.GetNamespace(), defaultNamespace) != namespace {
			continue
		}
		service := &corev1.Service{}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, service) == nil {
			services[service.Name] = service
		}
	}
	return services
}

// servicesCalledBy reads a webhook configuration, an APIService or a CRD. All three word a reference alike.
func servicesCalledBy(obj *unstructured.Unstructured) (called []admissionregistrationv1.ServiceReference) {
	add := func(parent any, path ...string) {
		fields, _ := parent.(map[string]any)
		written, found, _ := unstructured.NestedMap(fields, path...)
		var reference admissionregistrationv1.ServiceReference
		if found && runtime.DefaultUnstructuredConverter.FromUnstructured(written, &reference) == nil {
			called = append(called, reference)
		}
	}
	switch kind := obj.GroupVersionKind().GroupKind(); {
	case kind == manifest.CRDKind:
		add(obj.Object, "spec", "conversion", "webhook", "clientConfig", "service")
	case apply.IsInterceptor(kind):
		add(obj.Object, "spec", "service")
		webhooks, _ := obj.Object["webhooks"].([]any)
		for _, webhook := range webhooks {
			add(webhook, "clientConfig", "service")
		}
	}
	return called
}
