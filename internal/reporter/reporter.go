package reporter

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/nodecondition"
)

type reporter struct {
	Settings
	nodes          corev1client.NodeInterface
	log            *slog.Logger
	checks, writes *prometheus.CounterVec
	checkTime      prometheus.Histogram
	last           corev1.NodeCondition
}

// Run reports until ctx ends, and leaves the condition as it is. It serves /healthz and /metrics on listener.
func Run(ctx context.Context, s Settings, config *rest.Config, listener net.Listener, version string, log *slog.Logger) error {
	config = rest.CopyConfig(config)
	if config.Timeout = probeTimeout; s.impersonate {
		config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + s.node}
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("node_readiness_reporter_", registry))
	factory.NewGauge(prometheus.GaugeOpts{Name: "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}}).Set(1)
	r := &reporter{
		Settings: s, nodes: core.Nodes(), log: log,
		checks:    factory.NewCounterVec(prometheus.CounterOpts{Name: "checks_total", Help: "Checks of the endpoint."}, []string{"result"}),
		writes:    factory.NewCounterVec(prometheus.CounterOpts{Name: "condition_writes_total", Help: "Writes of the condition."}, []string{"result"}),
		checkTime: factory.NewHistogram(prometheus.HistogramOpts{Name: "check_duration_seconds", Help: "How long the endpoint took."}),
	}

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok")) })
	server := &http.Server{Handler: routes, ReadHeaderTimeout: probeTimeout}
	defer server.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()

	for ticks := time.Tick(s.interval); ; {
		r.report(ctx)
		select {
		case <-ticks:
		case err := <-stopped:
			return errors.Join(errors.New("serving the metrics"), err)
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *reporter) report(ctx context.Context) {
	timer := prometheus.NewTimer(r.checkTime)
	found := probe(ctx, r.endpoint)
	if timer.ObserveDuration(); ctx.Err() != nil {
		return // a check that the shutdown cut short says nothing of the endpoint
	}
	r.checks.WithLabelValues(map[string]string{reasonOK: "healthy", reasonNotReady: "unhealthy", reasonConnectionError: "error"}[found.Reason]).Inc()
	found.Type = r.condition
	switch written, err := nodecondition.Publish(ctx, r.nodes, r.node, found, r.heartbeat); {
	case err != nil:
		r.writes.WithLabelValues("error").Inc()
		r.log.Error(err.Error())
		return
	case written:
		r.writes.WithLabelValues("success").Inc()
	default:
		r.writes.WithLabelValues("skipped").Inc()
	}
	if found != r.last {
		r.last = found
		r.log.Info(string(found.Type)+"="+string(found.Status), "reason", found.Reason, "message", found.Message)
	}
}
