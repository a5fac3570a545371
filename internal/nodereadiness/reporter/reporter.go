package reporter

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/nodereadiness/nodecondition"
)

const apiTimeout = 10 * time.Second

type reporter struct {
	Settings
	nodes   corev1client.NodeInterface
	log     *slog.Logger
	metrics metrics
	logged  corev1.NodeCondition
}

// Run reports until ctx ends, and leaves the condition as it is. It serves /healthz and /metrics on listener.
func Run(ctx context.Context, s Settings, config *rest.Config, listener net.Listener, version string, log *slog.Logger) error {
	config = rest.CopyConfig(config)
	config.Timeout = apiTimeout
	config.QPS = -1 // the interval sets the pace
	if s.impersonate {
		// Constrained impersonation of a node takes no groups: the API server adds system:nodes.
		config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + s.node}
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	r := &reporter{Settings: s, nodes: core.Nodes(), log: log, metrics: newMetrics(version)}
	server := &http.Server{Handler: r.metrics.routes(), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	log.Info("serving /healthz and /metrics", "address", listener.Addr())

	for ticks := time.Tick(s.interval); ; {
		r.report(ctx)
		select {
		case <-ticks:
		case err := <-stopped:
			return fmt.Errorf("serving the metrics: %w", err)
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *reporter) report(ctx context.Context) {
	start := time.Now()
	found := probe(ctx, r.endpoint)
	if ctx.Err() != nil {
		return // a check that the shutdown cut short says nothing of the endpoint
	}
	r.metrics.checked(found.Reason, time.Since(start))

	found.Type = r.condition
	written, err := nodecondition.Publish(ctx, r.nodes, r.node, found, r.heartbeat)
	r.metrics.published(written, err)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		r.log.Error(err.Error())
	case found != r.logged:
		r.logged = found
		r.log.Info(string(found.Type)+"="+string(found.Status), "reason", found.Reason, "message", found.Message)
	}
}
