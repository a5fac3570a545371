// Package hostroute is how a row tells the sandbox that a workload runs as processes on this machine.
// The record is a ConfigMap beside the workload, so it holds between two runs of Tilt.
package hostroute

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// Label marks the ConfigMaps.
	Label = "crdlink.dev/host-route"
	// NamePrefix starts their names.
	NamePrefix = "crdlink-host-"

	format = "1"
)

// Route says where the ports of one workload's pods are answered.
type Route struct {
	// Workload names it to a person.
	Workload  string     `json:"workload"`
	PodLabels labels.Set `json:"podLabels"`
	// Names holds the named ports of its containers.
	Names map[string]int32 `json:"names,omitempty"`
	// Served holds the ports that the containers which run declare.
	Served []int32 `json:"served,omitempty"`
	// Moved holds the ports for which a process listens on another.
	Moved map[int32]int32 `json:"moved,omitempty"`
	// Unserved holds the ports of the containers that do not run.
	Unserved []int32 `json:"unserved,omitempty"`
}

// ConfigMap returns the record, for the workload's namespace.
func (r Route) ConfigMap(namespace string) *corev1.ConfigMap {
	text, _ := json.Marshal(r) // plain fields
	hash := sha256.Sum256([]byte(r.Workload))
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s%x", NamePrefix, hash[:8]), Namespace: namespace, Labels: map[string]string{Label: "true"}},
		Data:       map[string]string{"format": format, "route": string(text)},
	}
}

// Read reports false for a record in a format that it does not know.
func Read(record *corev1.ConfigMap) (route Route, known bool) {
	known = record.Data["format"] == format && json.Unmarshal([]byte(record.Data["route"]), &route) == nil
	return route, known
}

// ContainerPort returns the one that a port of a Service leads to, if that belongs to a container which runs on this machine.
func (r Route) ContainerPort(service *corev1.Service, port int32) (int32, bool) {
	selector := service.Spec.Selector
	i := slices.IndexFunc(service.Spec.Ports, func(one corev1.ServicePort) bool {
		return one.Port == port && (one.Protocol == "" || one.Protocol == corev1.ProtocolTCP)
	})
	if i < 0 || len(selector) == 0 || !labels.SelectorFromSet(selector).Matches(r.PodLabels) {
		return 0, false
	}
	switch target := service.Spec.Ports[i].TargetPort; {
	case target.Type == intstr.String:
		port = r.Names[target.StrVal]
	case target.IntVal != 0:
		port = target.IntVal
	}
	return port, port != 0 && !slices.Contains(r.Unserved, port)
}

// HostPort is ContainerPort, as the process has it.
func (r Route) HostPort(service *corev1.Service, port int32) (int32, bool) {
	port, served := r.ContainerPort(service, port)
	if moved, isMoved := r.Moved[port]; isMoved {
		port = moved
	}
	return port, served
}
