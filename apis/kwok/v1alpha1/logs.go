package v1alpha1

// LogsSpec is the spec of a Logs or ClusterLogs document. Both are read from files only, and have no CRD.
//
// +kubebuilder:object:generate=false
type LogsSpec struct {
	// Selector narrows the pods of a ClusterLogs. Logs has none: it is for the pod of its own name.
	Selector *PodSelector `json:"selector,omitempty"`
	// Logs are the files of the pod's containers.
	Logs []Log `json:"logs"`
}

// PodSelector picks pods by name. An empty list allows any.
//
// +kubebuilder:object:generate=false
type PodSelector struct {
	MatchNamespaces []string `json:"matchNamespaces,omitempty"`
	MatchNames      []string `json:"matchNames,omitempty"`
}

// Log names files, in the CRI format, that stand for the logs of containers.
//
// +kubebuilder:object:generate=false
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
