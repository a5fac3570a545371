package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PortForward says where the ports of the pod of its own name lead.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=portforwards
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type PortForward struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PortForwardSpec `json:"spec"`
	Status RuleStatus      `json:"status,omitempty"`
}

// ClusterPortForward says where the ports of the pods that it selects lead.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=clusterportforwards,scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ClusterPortForward struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PortForwardSpec `json:"spec"`
	Status RuleStatus      `json:"status,omitempty"`
}

// PortForwardSpec is the spec of a PortForward or a ClusterPortForward.
type PortForwardSpec struct {
	// Selector narrows the pods of a ClusterPortForward. PortForward has none.
	Selector *PodSelector `json:"selector,omitempty"`
	// Forwards are the targets of the pod's ports.
	Forwards []Forward `json:"forwards"`
}

// Forward leads ports of a pod to an address.
type Forward struct {
	// Ports are the pod's. An entry without any serves those that no other entry lists.
	Ports []int32 `json:"ports,omitempty"`
	// Target is dialled from the controller's machine.
	Target *ForwardTarget `json:"target,omitempty"`
	// Command is accepted for kwok's sake. It is never run, and its entry is left out.
	Command []string `json:"command,omitempty"`
}

// ForwardTarget is a TCP address.
type ForwardTarget struct {
	// Address is a host's name or IP address.
	Address string `json:"address"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
}
