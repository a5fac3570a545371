package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // a kubeconfig may name an auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/crdlink/crdlink/extensions/crdlink"
	"github.com/crdlink/crdlink/internal/startup"
)

type managerOptions struct {
	kubeconfig, context                         string
	healthAddress, metricsAddress, pprofAddress string
	leaderElect                                 bool
	// electAsARC is leaderElect, with actions-runner-controller's Lease as the default.
	electAsARC                bool
	leaseNamespace, leaseName string
	qps                       float32
	burst                     int
}

func (o *managerOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, then the pod's service account)")
	flags.StringVar(&o.context, "context", "", "the kubeconfig's context (default: its current one)")
	flags.StringVar(&o.healthAddress, "health-address", "", "serve /healthz and /readyz on `host:port`")
	flags.StringVar(&o.metricsAddress, "metrics-address", "", "serve /metrics on `host:port`")
	flags.StringVar(&o.pprofAddress, "pprof-address", "", "serve Go's profiles on `host:port`")
	flags.BoolVar(&o.leaderElect, "leader-elect", false, "work only while holding a Lease, and stand by otherwise")
	flags.StringVar(&o.leaseNamespace, "leader-election-namespace", "", "the Lease's `namespace` (default: the context's, or the pod's)")
	flags.StringVar(&o.leaseName, "leader-election-id", "", "the Lease's `name` (default: crdlink and the controllers' names, joined by hyphens)")
	flags.BoolVar(&o.electAsARC, "enable-leader-election", false, "as --leader-elect, but the Lease's default name is actions-runner-controller")
	flags.Float32Var(&o.qps, "k8s-client-rate-limiter-qps", 0, "the requests a second to Kubernetes (default: no limit, or 20 if a burst is given)")
	flags.IntVar(&o.burst, "k8s-client-rate-limiter-burst", 0, "the requests that may exceed that rate (default: 30)")
	addAlias(flags, "metrics-addr", "metrics-address")
	addAlias(flags, "health-probe-bind-address", "health-address")
	addAlias(flags, "pprof-addr", "pprof-address")
}

// addAlias gives a flag the name that another project has for it.
func addAlias(flags *pflag.FlagSet, alias, name string) {
	flags.Var(flags.Lookup(name).Value, alias, "as --"+name)
}

func (o managerOptions) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: o.context})
}

// election returns nil unless one was asked for.
func (o managerOptions) election(config *rest.Config, log logr.Logger, controllers []string) (*startup.Election, error) {
	if !o.leaderElect && !o.electAsARC {
		return nil, nil
	}
	namespace, _, err := o.clientConfig().Namespace()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	name := "crdlink-" + strings.Join(controllers, "-")
	if o.electAsARC {
		name = "actions-runner-controller"
	}
	return startup.NewElection(config, log, cmp.Or(o.leaseNamespace, namespace), cmp.Or(o.leaseName, name))
}

func (o managerOptions) restConfig() (*rest.Config, error) {
	config, err := o.clientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes context is set; pass --kubeconfig or set KUBECONFIG")
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	// The API server's priority and fairness does the limiting.
	config.QPS = -1
	if o.qps > 0 || o.burst > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(cmp.Or(max(o.qps, 0), 20), cmp.Or(max(o.burst, 0), 30))
	}
	config.UserAgent = "crdlink-controllers/" + crdlink.Version()
	return config, nil
}

func runManager(ctx context.Context, log logr.Logger, options managerOptions, controllers map[string]controller) error {
	config, err := options.restConfig()
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	problems := []error{clientgoscheme.AddToScheme(scheme)}
	for _, c := range controllers {
		problems = append(problems, c.addToScheme(scheme))
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	lease, err := options.election(config, log, slices.Sorted(maps.Keys(controllers)))
	if err != nil {
		return err
	}
	mgr, err := manager.New(config, manager.Options{
		LeaderElection:                      lease != nil,
		LeaderElectionResourceLockInterface: lease,
		LeaderElectionReleaseOnCancel:       true,

		Scheme:                 scheme,
		Logger:                 errorsOnly(log),
		HealthProbeBindAddress: options.healthAddress,
		PprofBindAddress:       options.pprofAddress,
		Metrics:                metricsserver.Options{BindAddress: cmp.Or(options.metricsAddress, "0")},
	})
	if err != nil {
		return fmt.Errorf("setting up the manager: %w", err)
	}
	problems = []error{mgr.AddHealthzCheck("ping", healthz.Ping)}
	for name, c := range controllers {
		problems = append(problems, add(mgr, log.WithName(name), name, c, lease))
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	log.Info("Starting", "version", crdlink.Version(), "cluster", config.Host)
	return mgr.Start(ctx)
}

// add gives each controller a wait of its own, so that one's missing CRD holds up no other.
func add(mgr manager.Manager, log logr.Logger, name string, c controller, lease *startup.Election) error {
	var running atomic.Bool
	check := func(*http.Request) error {
		if !running.Load() && !lease.StandingBy() {
			return errors.New("not running yet")
		}
		return nil
	}
	run := func(ctx context.Context) error {
		ctx = logr.NewContext(ctx, log)
		var err error
		for _, crd := range c.crds() {
			err = errors.Join(err, startup.AwaitCRD(ctx, mgr.GetConfig(), crd))
		}
		if err == nil {
			err = c.start(ctx, mgr, func() {
				running.Store(true)
				log.Info("Running")
			})
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
	return errors.Join(mgr.AddReadyzCheck(name, check), mgr.Add(manager.RunnableFunc(run)))
}
