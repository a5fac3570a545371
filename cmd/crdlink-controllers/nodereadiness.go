package main

import (
	"context"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
	"github.com/crdlink/crdlink/controllers/nodereadiness"
	"github.com/crdlink/crdlink/extensions/crdlink"
)

type nodeReadinessController struct{ options nodereadiness.Options }

func (n *nodeReadinessController) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&n.options.NodeStateMetrics, "enable-node-state-metrics", false, "add node_readiness_nodes_by_state to the metrics")
}

func (n *nodeReadinessController) prepare(logr.Logger) error {
	n.options.Metrics, n.options.Version = metrics.Registry, crdlink.Version()
	return nil
}

func (*nodeReadinessController) addToScheme(scheme *runtime.Scheme) error {
	return v1alpha1.AddToScheme(scheme)
}

func (*nodeReadinessController) crds() []string {
	return []string{"nodereadinessrules." + v1alpha1.GroupVersion.Group}
}

func (n *nodeReadinessController) start(ctx context.Context, mgr manager.Manager, ready func()) error {
	if err := nodereadiness.Setup(ctx, mgr, n.options); err != nil {
		return err
	}
	ready()
	return nil
}
