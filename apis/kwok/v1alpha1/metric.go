package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Metric is a page of a simulated kubelet, in Prometheus's format.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=metrics,scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Metric struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   MetricSpec `json:"spec"`
	Status RuleStatus `json:"status,omitempty"`
}

// MetricSpec is the spec of a Metric.
type MetricSpec struct {
	// Path starts with /metrics. {nodeName} in it picks the node, which is otherwise the one of the Metric's own name.
	Path string `json:"path"`
	// Metrics are the page's items.
	Metrics []MetricItem `json:"metrics"`
}

// MetricItem gives the series of one name.
type MetricItem struct {
	Name string `json:"name"`
	Help string `json:"help,omitempty"`
	// Kind is counter, gauge or histogram.
	Kind string `json:"kind"`
	// Dimension is node, the default, pod or container. There is a series for each.
	Dimension string        `json:"dimension,omitempty"`
	Labels    []MetricLabel `json:"labels,omitempty"`
	// Value is CEL, for a counter or a gauge.
	Value string `json:"value,omitempty"`
	// Buckets are a histogram's.
	Buckets []MetricBucket `json:"buckets,omitempty"`
}

// MetricLabel is one of a series.
type MetricLabel struct {
	Name string `json:"name"`
	// Value is CEL that gives a string.
	Value string `json:"value"`
}

// MetricBucket is one of a histogram.
type MetricBucket struct {
	// Le is its upper bound.
	Le float64 `json:"le"`
	// Value is CEL that counts this bucket alone.
	Value string `json:"value"`
	// Hidden has it counted towards the next, and not shown.
	Hidden bool `json:"hidden,omitempty"`
}
