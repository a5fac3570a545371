// Command manager is an example operator, in the layout that kubebuilder gives a project.
package main

import (
	"errors"
	"flag"
	"net"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	webv1 "github.com/crdlink/crdlink/examples/site-operator/api/v1"
	webv1alpha1 "github.com/crdlink/crdlink/examples/site-operator/api/v1alpha1"
	"github.com/crdlink/crdlink/examples/site-operator/internal/controller"
	webhookv1 "github.com/crdlink/crdlink/examples/site-operator/internal/webhook/v1"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object rbac:roleName=manager-role crd webhook paths=../... output:crd:dir=../config/crd/bases output:rbac:dir=../config/rbac output:webhook:dir=../config/webhook

var (
	probeAddress = flag.String("health-probe-bind-address", ":8081", "where to serve /healthz and /readyz")
	webhookPort  = flag.Int("webhook-port", 9443, "the port of the webhooks, on the same host")
	leaderElect  = flag.Bool("leader-elect", false, "work only while holding a Lease")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.ConsoleEncoder()))
	if err := run(); err != nil {
		ctrl.Log.Error(err, "The manager has failed")
		os.Exit(1)
	}
}

func run() error {
	scheme := runtime.NewScheme()
	host, _, err := net.SplitHostPort(*probeAddress)
	if err := errors.Join(err, clientgoscheme.AddToScheme(scheme), webv1.AddToScheme(scheme), webv1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:                 scheme,
		Metrics:                metricsserver.Options{BindAddress: "0"},
		WebhookServer:          webhook.NewServer(webhook.Options{Host: host, Port: *webhookPort}),
		HealthProbeBindAddress: *probeAddress,
		LeaderElection:         *leaderElect,
		LeaderElectionID:       "site.web.example.com",
	})
	if err != nil {
		return err
	}
	sites := &controller.SiteReconciler{Client: mgr.GetClient(), Namespace: os.Getenv("POD_NAMESPACE")}
	if err := errors.Join(
		sites.SetupWithManager(mgr),
		webhookv1.SetupSiteWebhookWithManager(mgr),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("ping", healthz.Ping),
	); err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}
