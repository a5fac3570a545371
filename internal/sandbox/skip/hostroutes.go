package skip

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/crdlink/crdlink/internal/kube/hostroute"
	"github.com/crdlink/crdlink/internal/sandbox/egress"
)

// hostRoutes are the ConfigMaps that have hostroute.Label.
var hostRoutes = corev1.SchemeGroupVersion.WithResource("configmaps")

// findProcess returns the process on this machine that a port of a Service leads to, whether or not it is running.
func (c *Controller) findProcess(ctx context.Context, service *corev1.Service, port int32) (_ egress.Target, found bool, _ error) {
	records, err := c.opts.Client.Resource(hostRoutes).Namespace(service.Namespace).List(ctx, metav1.ListOptions{LabelSelector: hostroute.Label})
	if err != nil {
		return egress.Target{}, false, fmt.Errorf("the sandbox could not look up what runs on this machine, try again: %w", err)
	}
	for _, item := range records.Items {
		var record corev1.ConfigMap
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &record); err != nil {
			return egress.Target{}, false, err
		}
		route, known := hostroute.Read(&record)
		if hostPort, served := route.HostPort(service, port); known && served {
			return egress.Target{Address: fmt.Sprint("127.0.0.1:", hostPort), Process: route.Workload}, true, nil
		}
	}
	return egress.Target{}, false, nil
}
