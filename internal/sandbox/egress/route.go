package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// Rows know a refusal that time cannot cure by these words.
const refused = "the sandbox does not connect to "

// KubeletIP leads to Router.Kubelet too, since the API server will not proxy to a node on loopback. It is from a range for documentation.
const KubeletIP = "192.0.2.1"

// MetricsHost is the ExternalName by which the API server asks for Router.Metrics.
const MetricsHost = "metrics.crdlink.invalid"

const useURL = "a webhook that runs on this machine can be given a `url` on 127.0.0.1"

// route returns what to dial in place of the address asked for. That is on loopback, or in the real node's network.
func (r *Router) route(ctx context.Context, address string) (target, error) {
	if _, port, _ := net.SplitHostPort(r.Kubelet); port != "" && (address == r.Kubelet || address == KubeletIP+":"+port) {
		return target{address: r.Kubelet}, nil
	}
	if r.Metrics != "" && address == MetricsHost+":443" {
		return target{address: r.Metrics}, nil
	}
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return target{}, fmt.Errorf(refused+"%q: %w", address, err)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return target{}, fmt.Errorf(refused+"%q: its port is not valid", address)
	}
	if r.Node.has(host) {
		return target{address: address, inNode: true}, nil
	}

	// A cache could lack the Service that the API server has just resolved.
	services, err := r.Client.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return target{}, fmt.Errorf("the sandbox could not look up %s, try again: %w", address, err)
	}
	for _, service := range services.Items {
		if slices.Contains(service.Spec.ClusterIPs, host) {
			return r.routeService(ctx, &service, address, int32(port))
		}
	}
	for _, service := range services.Items {
		if service.Spec.Type == corev1.ServiceTypeExternalName && strings.EqualFold(service.Spec.ExternalName, host) {
			return target{}, fmt.Errorf(refused+"%s, the ExternalName of Service %s/%s, since that is outside the cluster; %s",
				address, service.Namespace, service.Name, useURL)
		}
	}
	return target{}, r.explainAddress(ctx, address, host)
}

func (n *Node) has(host string) bool {
	ip, err := netip.ParseAddr(host)
	return n != nil && err == nil && slices.ContainsFunc(n.Networks, func(network netip.Prefix) bool { return network.Contains(ip) })
}

func (r *Router) routeService(ctx context.Context, service *corev1.Service, address string, port int32) (target, error) {
	if len(service.Spec.Selector) == 0 {
		return target{}, fmt.Errorf(refused+"Service %s/%s: it has no selector, and hand-written Endpoints lead outside the cluster; %s",
			service.Namespace, service.Name, useURL)
	}
	process, err := r.findProcess(ctx, service, port)
	switch {
	case err != nil || process.process != "":
		return process, err
	case r.Node != nil:
		return target{address: address, inNode: true}, nil
	case r.Backend == nil:
		return target{}, fmt.Errorf(refused+"Service %s/%s: nothing runs its pods; %s", service.Namespace, service.Name, useURL)
	}
	address, err = r.Backend(service, port)
	return target{address: address}, err
}

// explainAddress refuses an address that is no Service's, such as one that the API server's proxy takes from a pod or from Endpoints.
func (r *Router) explainAddress(ctx context.Context, address, host string) error {
	pods, err := r.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("status.podIP", host).String(),
	})
	// Pods on the host's network share their node's address, so it names none of them.
	if err == nil && len(pods.Items) > 0 && !pods.Items[0].Spec.HostNetwork {
		pod := pods.Items[0]
		return fmt.Errorf(refused+"pod %s/%s: it runs no containers, so nothing listens at %s; run the program on this machine instead",
			pod.Namespace, pod.Name, address)
	}
	return fmt.Errorf(refused+"%s: that is neither a Service, a pod nor its own kubelet endpoint, so it is outside the cluster; connect to it directly", address)
}
