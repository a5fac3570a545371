package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The labels on a pool's replica sets, runners and pods.
const (
	DeploymentNameLabel = "runner-deployment-name"
	RunnerSetNameLabel  = "runnerset-name"
	TemplateHashLabel   = "runner-template-hash"
)

// RunnerReplicaSet keeps a number of runners of one template.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=rrs
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="Current",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RunnerReplicaSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PoolSpec   `json:"spec"`
	Status PoolStatus `json:"status,omitzero"`
}

// RunnerReplicaSetList is a list of RunnerReplicaSets.
//
// +kubebuilder:object:root=true
type RunnerReplicaSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RunnerReplicaSet `json:"items"`
}

// RunnerDeployment keeps a number of runners, and replaces them when their template changes.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=rdeploy
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.desiredReplicas`
// +kubebuilder:printcolumn:name="Current",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Up-to-date",type=integer,JSONPath=`.status.updatedReplicas`
// +kubebuilder:printcolumn:name="Available",type=integer,JSONPath=`.status.availableReplicas`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RunnerDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PoolSpec               `json:"spec"`
	Status RunnerDeploymentStatus `json:"status,omitzero"`
}

// RunnerDeploymentList is a list of RunnerDeployments.
//
// +kubebuilder:object:root=true
type RunnerDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RunnerDeployment `json:"items"`
}

// PoolSpec is the spec of a RunnerReplicaSet or a RunnerDeployment.
//
// +kubebuilder:validation:XValidation:rule="!has(self.selector) || !has(self.selector.matchLabels) || self.selector.matchLabels.all(key, key == 'runner-deployment-name' || has(self.template.metadata) && has(self.template.metadata.labels) && key in self.template.metadata.labels)",fieldPath=".selector",message="must match the labels in template.metadata"
type PoolSpec struct {
	// Replicas is the number of runners. A null becomes the default, as the scale subresource cannot read one.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +kubebuilder:default=1
	Replicas *int32 `json:"replicas,omitempty"`
	// Selector must match the template's labels.
	// +nullable
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// EffectiveTime is accepted, and delays nothing.
	// +nullable
	EffectiveTime *Timestamp     `json:"effectiveTime,omitempty"`
	Template      RunnerTemplate `json:"template"`
}

// RunnerTemplate describes the runners of a pool.
type RunnerTemplate struct {
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec RunnerSpec `json:"spec"`
}

// PoolStatus counts runners.
type PoolStatus struct {
	Observation `json:",inline"`
	// +optional
	Replicas int32 `json:"replicas"`
	// ReadyReplicas have a ready pod, and are online in GitHub.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`
	// DrainingReplicas are being removed and still have a pod. They are not among Replicas.
	DrainingReplicas int32 `json:"drainingReplicas,omitempty"`
}

// RunnerDeploymentStatus sums the statuses of the replica sets of a RunnerDeployment or a RunnerSet.
type RunnerDeploymentStatus struct {
	PoolStatus `json:",inline"`
	// +optional
	DesiredReplicas int32 `json:"desiredReplicas"`
	// UpdatedReplicas have the current template.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas"`
	// Selector finds the runners' pods, for the scale subresource.
	Selector string `json:"selector,omitempty"`
}
