package container

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Loopback stands for the addresses of the pod and its node, since a process has to be able to listen on those.
const Loopback = "127.0.0.1"

var subscripted = regexp.MustCompile(`^metadata\.(labels|annotations)\['(.*)'\]$`)

func fieldValue(pod *corev1.Pod, path string) (string, error) {
	if match := subscripted.FindStringSubmatch(path); match != nil {
		if match[1] == "labels" {
			return pod.Labels[match[2]], nil
		}
		return pod.Annotations[match[2]], nil
	}
	switch path {
	case "metadata.name":
		return pod.Name, nil
	case "metadata.namespace":
		return pod.Namespace, nil
	case "metadata.uid":
		return string(pod.UID), nil
	case "metadata.labels":
		return asLines(pod.Labels), nil
	case "metadata.annotations":
		return asLines(pod.Annotations), nil
	case "spec.nodeName", "spec.host":
		return pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return ServiceAccount(&pod.Spec), nil
	case "status.podIP", "status.podIPs", "status.hostIP", "status.hostIPs":
		return Loopback, nil
	}
	return "", fmt.Errorf("the downward API's field %q has no value on this machine", path)
}

// ServiceAccount names that of a pod.
func ServiceAccount(pod *corev1.PodSpec) string { return cmp.Or(pod.ServiceAccountName, "default") }

// NeedsPod reports whether a container asks for something that only a pod, and not its template, can tell.
func NeedsPod(c *corev1.Container) bool {
	return slices.ContainsFunc(c.Env, func(variable corev1.EnvVar) bool {
		from := variable.ValueFrom
		return from != nil && from.FieldRef != nil && slices.Contains([]string{"metadata.name", "metadata.uid", "spec.nodeName"}, from.FieldRef.FieldPath)
	})
}

func asLines(values map[string]string) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, fmt.Sprintf("%s=%q", key, values[key]))
	}
	return strings.Join(lines, "\n")
}

// noLimit stands for the node's memory and disk, where a container sets no limit.
var noLimit = resource.MustParse("1Ti")

func resourceValue(pod *corev1.Pod, own *corev1.Container, selector *corev1.ResourceFieldSelector) string {
	resources := own.Resources
	for _, other := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if other.Name == selector.ContainerName {
			resources = other.Resources
		}
	}
	section, text, _ := strings.Cut(selector.Resource, ".")
	name := corev1.ResourceName(text)
	request, hasRequest := resources.Requests[name]
	limit, hasLimit := resources.Limits[name]
	var amount resource.Quantity
	switch {
	case section == "requests" && hasRequest:
		amount = request
	case section == "requests", hasLimit: // a request defaults to the limit
		amount = limit
	case name == corev1.ResourceCPU:
		amount.Set(int64(runtime.NumCPU()))
	default:
		amount = noLimit
	}
	divisor := cmp.Or(selector.Divisor.MilliValue(), 1000)
	return strconv.FormatInt(int64(math.Ceil(float64(amount.MilliValue())/float64(divisor))), 10)
}
