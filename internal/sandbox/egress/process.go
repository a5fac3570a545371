package egress

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/crdlink/crdlink/internal/kube/hostroute"
)

// LeadsToProcess reports whether a port of a Service is answered on this machine, whether or not its process is running.
func (r *Router) LeadsToProcess(ctx context.Context, service *corev1.Service, port int32) (bool, error) {
	found, err := r.findProcess(ctx, service, port)
	return found.process != "", err
}

func (r *Router) findProcess(ctx context.Context, service *corev1.Service, port int32) (target, error) {
	routes, err := r.routesIn(ctx, service.Namespace)
	for _, route := range routes {
		if hostPort, served := route.HostPort(service, port); served {
			return target{address: fmt.Sprint("127.0.0.1:", hostPort), process: route.Workload}, nil
		}
	}
	return target{}, err
}

// ProcessOfPod returns nil unless a pod with these labels stands for a process. Its result gives the address for a port of the pod, or none.
func (r *Router) ProcessOfPod(ctx context.Context, namespace string, podLabels map[string]string) func(port int32) string {
	routes, _ := r.routesIn(ctx, namespace) // without them, the pod is like any other
	for _, route := range routes {
		if len(route.PodLabels) == 0 || !labels.SelectorFromSet(route.PodLabels).Matches(labels.Set(podLabels)) {
			continue
		}
		return func(port int32) string {
			if route.Moved[port] == 0 && !slices.Contains(route.Served, port) {
				return ""
			}
			return fmt.Sprint("127.0.0.1:", cmp.Or(route.Moved[port], port))
		}
	}
	return nil
}

func (r *Router) routesIn(ctx context.Context, namespace string) (routes []hostroute.Route, _ error) {
	records, err := r.Client.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: hostroute.Label})
	if err != nil {
		return nil, fmt.Errorf("the sandbox could not look up what runs on this machine, try again: %w", err)
	}
	for _, record := range records.Items {
		if route, known := hostroute.Read(&record); known {
			routes = append(routes, route)
		}
	}
	return routes, nil
}
