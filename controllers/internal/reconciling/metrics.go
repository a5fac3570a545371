package reconciling

import "github.com/prometheus/client_golang/prometheus"

// Gauge sends a collector's value, unless that is nil.
func Gauge(out chan<- prometheus.Metric, desc *prometheus.Desc, value *int32, labels ...string) {
	if value != nil {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(*value), labels...)
	}
}
