// Command readiness-reporter publishes the health of an HTTP endpoint as a condition of a node.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // a kubeconfig may name an auth-provider
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/extensions/crdlink"
	"github.com/crdlink/crdlink/internal/nodereadiness/reporter"
)

const help = `Publish the health of an HTTP endpoint as a condition of a node. The settings are variables:

  NODE_NAME, CONDITION_TYPE, CHECK_ENDPOINT   required
  CHECK_INTERVAL         30s
  HEARTBEAT_PERIOD       5m
  IMPERSONATE_NODE       true acts as system:node:NAME
  METRICS_BIND_ADDRESS   :9445, for /healthz and /metrics
  KUBECONFIG             by default ~/.kube/config, or else the pod's service account`

func main() {
	command := &cobra.Command{
		Use:           "readiness-reporter",
		Long:          help,
		Version:       crdlink.Version(),
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          func(command *cobra.Command, _ []string) error { return run(command.Context()) },
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "readiness-reporter:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	settings, err := reporter.ReadSettings(os.Getenv, slog.Default())
	if err != nil {
		return err
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("finding the cluster; run this in a pod, or set KUBECONFIG: %w", err)
	}
	listener, err := net.Listen("tcp", settings.MetricsAddress)
	if err != nil {
		return fmt.Errorf("METRICS_BIND_ADDRESS: %w", err)
	}
	return reporter.Run(ctx, settings, config, listener, crdlink.Version(), slog.Default())
}
