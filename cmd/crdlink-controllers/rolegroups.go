package main

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups"
	"github.com/crdlink/crdlink/internal/startup"
)

// roleGroupsController takes the rbg project's flags by their names.
type roleGroupsController struct {
	scheduler, portStrategy string
	allocatePorts           bool
	options                 rolegroups.Options
}

func (r *roleGroupsController) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&r.scheduler, "scheduler-name", "scheduler-plugins", "whose PodGroups a gang gets: scheduler-plugins or volcano")
	flags.BoolVar(&r.allocatePorts, "enable-port-allocator", true, "allocate the ports that groups ask for")
	flags.StringVar(&r.portStrategy, "port-allocate-strategy", "random", "how a port is picked: random")
	flags.Int32Var(&r.options.FirstPort, "start-port", 30000, "the lowest `port` that is allocated")
	flags.Int32Var(&r.options.PortCount, "port-range", 5000, "the `number` of ports that can be allocated")
}

func (r *roleGroupsController) prepare(logr.Logger) error {
	o := &r.options
	o.Volcano = r.scheduler == "volcano"
	switch {
	case !o.Volcano && r.scheduler != "scheduler-plugins":
		return fmt.Errorf("--scheduler-name: %q is neither scheduler-plugins nor volcano", r.scheduler)
	case r.portStrategy != "random":
		return fmt.Errorf("--port-allocate-strategy: %q is unknown; the only one is random", r.portStrategy)
	case !r.allocatePorts:
		o.PortCount = 0
	case o.FirstPort < 1 || o.PortCount < 1 || o.PortCount > math.MaxUint16-o.FirstPort+1:
		return fmt.Errorf("--start-port and --port-range: %d ports from %d do not lie between 1 and 65535", o.PortCount, o.FirstPort)
	}
	return nil
}

func (*roleGroupsController) addToScheme(scheme *runtime.Scheme) error {
	return v1alpha2.AddToScheme(scheme)
}

func (*roleGroupsController) crds() []string {
	group := "." + v1alpha2.GroupVersion.Group
	return []string{"rolebasedgroups" + group, "rolebasedgroupscalingadapters" + group}
}

func (r *roleGroupsController) start(ctx context.Context, mgr manager.Manager, ready func()) error {
	r.options.AwaitCRD = func(ctx context.Context, name string) error {
		// Most clusters have no PodGroups, and a group that needs them says so.
		if strings.HasPrefix(name, "podgroups.") {
			ctx = logr.NewContext(ctx, errorsOnly(logr.FromContextOrDiscard(ctx)))
		}
		return startup.AwaitCRD(ctx, mgr.GetConfig(), name)
	}
	if err := rolegroups.Setup(ctx, mgr, r.options); err != nil {
		return err
	}
	ready()
	return nil
}
