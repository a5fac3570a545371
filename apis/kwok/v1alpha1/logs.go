package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Logs gives files as the logs of the pod of its own name.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=logs
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Logs struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   LogsSpec   `json:"spec"`
	Status RuleStatus `json:"status,omitempty"`
}

// ClusterLogs gives files as the logs of the pods that it selects.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=clusterlogs,scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ClusterLogs struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   LogsSpec   `json:"spec"`
	Status RuleStatus `json:"status,omitempty"`
}

// LogsSpec is the spec of a Logs or a ClusterLogs.
type LogsSpec struct {
	// Selector narrows the pods of a ClusterLogs. Logs has none: it is for the pod of its own name.
	Selector *PodSelector `json:"selector,omitempty"`
	// Logs are the files of the pod's containers.
	Logs []Log `json:"logs"`
}

// PodSelector picks pods by name. An empty list allows any.
type PodSelector struct {
	MatchNamespaces []string `json:"matchNamespaces,omitempty"`
	MatchNames      []string `json:"matchNames,omitempty"`
}

// Log names files, in the CRI format, that stand for the logs of containers.
type Log struct {
	// Containers are the containers' names. An entry without any serves those that no other entry lists.
	Containers []string `json:"containers,omitempty"`
	// LogsFile is the log of the present run.
	LogsFile string `json:"logsFile,omitempty"`
	// PreviousLogsFile is the log of the run before.
	PreviousLogsFile string `json:"previousLogsFile,omitempty"`
	// Follow has no effect: the reader decides whether to follow.
	Follow bool `json:"follow,omitempty"`
}
