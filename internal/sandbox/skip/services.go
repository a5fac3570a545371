package skip

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// servicePort is the port of a Service that a webhook or an APIService names.
type servicePort struct {
	types.NamespacedName
	port int32
}

// serviceAt reads the reference in a webhook's clientConfig or an APIService's spec.
func serviceAt(parent map[string]any, field string) (servicePort, bool) {
	namespace, _, _ := unstructured.NestedString(parent, field, "service", "namespace")
	name, found, _ := unstructured.NestedString(parent, field, "service", "name")
	port, _, _ := unstructured.NestedInt64(parent, field, "service", "port")
	return servicePort{types.NamespacedName{Namespace: namespace, Name: name}, int32(port)}, found
}

// isSimulated reports whether a port leads only to simulated pods, and not to a process on this machine. It is enough
// that the Service selects pods: if it had to have some, a webhook on pods would keep its own from being created.
// A reference that no cluster could follow is not simulated, and fails here as it would there.
func (c *Controller) isSimulated(ctx context.Context, ref servicePort) (bool, error) {
	obj, err := c.get(ctx, services, ref.Namespace, ref.Name)
	if obj == nil || err != nil {
		return false, err
	}
	var service corev1.Service
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &service); err != nil {
		return false, fmt.Errorf("reading Service %s: %w", ref.NamespacedName, err)
	}
	spec := service.Spec
	hasAddress := spec.Type != corev1.ServiceTypeExternalName && spec.ClusterIP != corev1.ClusterIPNone
	hasPort := slices.ContainsFunc(spec.Ports, func(port corev1.ServicePort) bool { return port.Port == ref.port })
	if !hasAddress || !hasPort || len(spec.Selector) == 0 {
		return false, nil
	}
	onHost, err := c.opts.LeadsToProcess(ctx, &service, ref.port)
	return !onHost && err == nil, err
}

// Backend tells the egress router where a port of a Service that selects pods is answered. Skipped webhooks
// are not called, so what it refuses is a conversion, which cannot be skipped: its result would be stored.
func (c *Controller) Backend(service *corev1.Service, port int32) (string, error) {
	name := types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
	if c.answered.contains(servicePort{name, port}) {
		return c.opts.Listener.Addr().String(), nil
	}
	return "", fmt.Errorf("nothing answers for Service %s because its pods are simulated; for a conversion webhook, "+
		"use the version that its CRD stores, or run its operator on this machine with k8s_operator", name)
}

// note is what the user is told about a webhook or an APIService.
func note(service string) string {
	return fmt.Sprintf("was skipped because its pods are simulated (Service %s runs no containers in the sandbox)", service)
}

// serviceIndex maps objects to ports of Services. It is safe for concurrent use.
type serviceIndex struct {
	mu    sync.Mutex
	ports map[objectKey][]servicePort
}

func (i *serviceIndex) set(key objectKey, ports ...servicePort) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(ports) == 0 {
		delete(i.ports, key)
		return
	}
	if i.ports == nil {
		i.ports = map[objectKey][]servicePort{}
	}
	i.ports[key] = ports
}

func (i *serviceIndex) has(key objectKey) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return len(i.ports[key]) > 0
}

func (i *serviceIndex) naming(service types.NamespacedName) []objectKey {
	return i.find(func(ref servicePort) bool { return ref.NamespacedName == service })
}

func (i *serviceIndex) inNamespace(namespace string) []objectKey {
	return i.find(func(ref servicePort) bool { return ref.Namespace == namespace })
}

func (i *serviceIndex) contains(port servicePort) bool {
	return len(i.find(func(ref servicePort) bool { return ref == port })) > 0
}

func (i *serviceIndex) find(matches func(servicePort) bool) (keys []objectKey) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for key, ports := range i.ports {
		if slices.ContainsFunc(ports, matches) {
			keys = append(keys, key)
		}
	}
	return keys
}
