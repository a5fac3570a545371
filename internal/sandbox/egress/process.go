package egress

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/hostroute"
)

// LeadsToProcess reports whether a port of a Service is answered on this machine, whether or not its process is running.
func (r *Router) LeadsToProcess(ctx context.Context, service *corev1.Service, port int32) (bool, error) {
	found, err := r.findProcess(ctx, service, port)
	return found.process != "", err
}

func (r *Router) findProcess(ctx context.Context, service *corev1.Service, port int32) (target, error) {
	records, err := r.Client.CoreV1().ConfigMaps(service.Namespace).List(ctx, metav1.ListOptions{LabelSelector: hostroute.Label})
	if err != nil {
		return target{}, fmt.Errorf("the sandbox could not look up what runs on this machine, try again: %w", err)
	}
	for _, record := range records.Items {
		route, known := hostroute.Read(&record)
		if hostPort, served := route.HostPort(service, port); known && served {
			return target{address: fmt.Sprint("127.0.0.1:", hostPort), process: route.Workload}, nil
		}
	}
	return target{}, nil
}
