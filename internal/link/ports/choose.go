package ports

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// Destination is where a forward leads.
type Destination struct {
	Namespace, Pod string
	UID            types.UID
	Port           int32
}

// ToPod chooses among linked pods. If any declares the port, only those that do will fit, once they are ready. Otherwise any running pod does.
// The current one need not stay ready, since a pod that a debugger has paused fails its probes.
func (f Forward) ToPod(linked []pods.Pod, current types.UID) (Destination, bool) {
	port := cmp.Or(f.Remote, f.Local)
	declares := func(pod pods.Pod) bool { return pod.Active() && slices.Contains(pod.Ports, port) }
	declared := slices.ContainsFunc(linked, declares)
	fitting := slices.DeleteFunc(slices.Clone(linked), func(pod pods.Pod) bool {
		runs := pod.Active() && pod.Phase == corev1.PodRunning
		return !runs || declared && (!declares(pod) || pod.Verdict != readiness.Ready && pod.UID != current)
	})
	if len(fitting) == 0 {
		return Destination{}, false
	}
	// It stays with the current pod while that will do, so that connections last.
	pod := slices.MaxFunc(fitting, func(a, b pods.Pod) int {
		ready := prefer(a.Verdict == readiness.Ready, b.Verdict == readiness.Ready)
		stays := prefer(a.UID == current, b.UID == current)
		if declared {
			return cmp.Or(ready, prefer(a.Selected, b.Selected), stays, a.Created.Compare(b.Created))
		}
		return cmp.Or(prefer(a.Selected, b.Selected), stays, ready, a.Created.Compare(b.Created))
	})
	// As in Tilt, a single number that the pod does not declare leads to its first port.
	if !declared && f.Remote == 0 && len(pod.Ports) > 0 {
		port = pod.Ports[0]
	}
	return Destination{pod.Namespace, pod.Name, pod.UID, port}, true
}

func prefer(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// ToService chooses among the ready endpoints of a Service, which have its targetPort worked out for each pod.
func (f Forward) ToService(service corev1.Service, endpoints []discoveryv1.EndpointSlice, current types.UID) (Destination, error) {
	served := slices.DeleteFunc(slices.Clone(service.Spec.Ports), func(port corev1.ServicePort) bool { return port.Protocol != corev1.ProtocolTCP })
	i := slices.IndexFunc(served, func(port corev1.ServicePort) bool { return port.Port == cmp.Or(f.Remote, f.Local) })
	if i < 0 && (f.Remote != 0 || len(served) == 0) {
		return Destination{}, fmt.Errorf("the Service has no TCP port %d", cmp.Or(f.Remote, f.Local))
	}
	name := served[max(i, 0)].Name
	var candidates []Destination
	for _, slice := range endpoints {
		j := slices.IndexFunc(slice.Ports, func(port discoveryv1.EndpointPort) bool { return port.Port != nil && ptr.Deref(port.Name, "") == name })
		for _, endpoint := range slice.Endpoints {
			if pod := endpoint.TargetRef; j >= 0 && pod != nil && pod.Kind == manifest.PodKind.Kind && ptr.Deref(endpoint.Conditions.Ready, true) {
				candidates = append(candidates, Destination{service.Namespace, pod.Name, pod.UID, *slice.Ports[j].Port})
			}
		}
	}
	if len(candidates) == 0 {
		return Destination{}, errors.New("the Service has no ready pod")
	}
	return slices.MaxFunc(candidates, func(a, b Destination) int {
		return cmp.Or(prefer(a.UID == current, b.UID == current), cmp.Compare(b.Pod, a.Pod))
	}), nil
}
