package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ResourceUsage says what the pod of its own name uses.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=resourceusages
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ResourceUsage struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ResourceUsageSpec `json:"spec"`
	Status RuleStatus        `json:"status,omitempty"`
}

// ClusterResourceUsage says what the pods that it selects use.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=clusterresourceusages,scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ClusterResourceUsage struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ResourceUsageSpec `json:"spec"`
	Status RuleStatus        `json:"status,omitempty"`
}

// ResourceUsageSpec is the spec of a ResourceUsage or a ClusterResourceUsage.
type ResourceUsageSpec struct {
	// Selector narrows the pods of a ClusterResourceUsage. ResourceUsage has none.
	Selector *PodSelector `json:"selector,omitempty"`
	// Usages are those of the pod's containers.
	Usages []ContainerUsage `json:"usages,omitempty"`
}

// ContainerUsage is what some containers use.
type ContainerUsage struct {
	// Containers are their names. An entry without any serves those that no other entry lists.
	Containers []string `json:"containers,omitempty"`
	// Usage holds an amount for each resource: cores for cpu, and bytes for memory.
	Usage map[string]UsageValue `json:"usage,omitempty"`
}

// UsageValue is an amount. Value takes precedence over Expression.
type UsageValue struct {
	Value *resource.Quantity `json:"value,omitempty"`
	// Expression is CEL, over node, pod and container.
	Expression string `json:"expression,omitempty"`
}
