package desired

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/kube/yaml"
)

const configKey = "config.yaml"

// Service gives the role's pods their names in DNS.
func (r *Role) Service() *corev1.Service {
	selector := r.labels()
	if pattern := r.spec.LeaderWorkerPattern; pattern != nil && pattern.SharedServiceSelection != rbg.SelectAll {
		selector[rbg.ComponentNameLabel] = leader
	}
	return &corev1.Service{
		ObjectMeta: r.group.meta(r.serviceName(), r.labels()),
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, PublishNotReadyAddresses: true, Selector: selector},
	}
}

// ScalingAdapter returns the adapter that the role asks for, or nil.
func (r *Role) ScalingAdapter() *rbg.RoleBasedGroupScalingAdapter {
	if r.spec.ScalingAdapter == nil || !r.spec.ScalingAdapter.Enable {
		return nil
	}
	return &rbg.RoleBasedGroupScalingAdapter{
		ObjectMeta: r.group.meta(r.qualifiedName(), labels.Merge(r.spec.ScalingAdapter.Labels, r.labels())),
		Spec:       rbg.AdapterSpec{ScaleTargetRef: rbg.ScaleTarget{Name: r.group.source.Name, Role: r.Name}},
	}
}

type discoveryFile struct {
	Group struct {
		Name  string   `json:"name"`
		Size  int      `json:"size"`
		Roles []string `json:"roles"`
	} `json:"group"`
	Roles map[string]discoveredRole `json:"roles"`
}

type discoveredRole struct {
	Size      int32                `json:"size"`
	Instances []discoveredInstance `json:"instances"`
}

type discoveredInstance struct {
	Address string           `json:"address"`
	Ports   map[string]int32 `json:"ports,omitempty"`
}

// ConfigMap holds the file in which pods find each other.
func (g *Group) ConfigMap() *corev1.ConfigMap {
	file := discoveryFile{Roles: map[string]discoveredRole{}}
	file.Group.Name = g.source.Name
	file.Group.Size = len(g.Roles)
	for _, role := range g.Roles {
		ports := map[string]int32{}
		for _, port := range role.spec.ServicePorts {
			ports[cmp.Or(strings.ReplaceAll(strings.ToLower(port.Name), "-", "_"), fmt.Sprint("port", port.Port))] = port.Port
		}
		instances := make([]discoveredInstance, role.Replicas)
		for index := range role.Replicas {
			first := role.Members(role.Newest, index)[0]
			instances[index] = discoveredInstance{first.Name + "." + first.component().Subdomain, ports}
		}
		file.Group.Roles = append(file.Group.Roles, role.Name)
		file.Roles[role.Name] = discoveredRole{role.Replicas, instances}
	}
	text, _ := yaml.Marshal(file) // plain fields
	return &corev1.ConfigMap{
		ObjectMeta: g.meta(g.source.Name, map[string]string{rbg.GroupNameLabel: g.source.Name}),
		Data:       map[string]string{configKey: string(text)},
	}
}
