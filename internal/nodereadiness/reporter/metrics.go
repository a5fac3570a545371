package reporter

import (
	"io"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type metrics struct {
	registry       *prometheus.Registry
	checks, writes *prometheus.CounterVec
	checkTime      prometheus.Histogram
}

var checkResults = map[string]string{reasonOK: "healthy", reasonNotReady: "unhealthy", reasonConnectionError: "error"}

func newMetrics(version string) metrics {
	registry := prometheus.NewRegistry()
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("node_readiness_reporter_", registry))
	factory.NewGauge(prometheus.GaugeOpts{Name: "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}}).Set(1)
	// Each series starts at zero, or rate() would miss its first event.
	counter := func(name, help string, results ...string) *prometheus.CounterVec {
		vector := factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"result"})
		for _, result := range results {
			vector.WithLabelValues(result)
		}
		return vector
	}
	return metrics{
		registry:  registry,
		checks:    counter("checks_total", "Checks of the endpoint.", "healthy", "unhealthy", "error"),
		writes:    counter("condition_writes_total", "Writes of the condition.", "success", "error", "skipped"),
		checkTime: factory.NewHistogram(prometheus.HistogramOpts{Name: "check_duration_seconds", Help: "How long the endpoint took."}),
	}
}

func (m metrics) checked(reason string, took time.Duration) {
	m.checks.WithLabelValues(checkResults[reason]).Inc()
	m.checkTime.Observe(took.Seconds())
}

func (m metrics) published(written bool, err error) {
	result := "skipped"
	if err != nil {
		result = "error"
	} else if written {
		result = "success"
	}
	m.writes.WithLabelValues(result).Inc()
}

func (m metrics) routes() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	return routes
}
