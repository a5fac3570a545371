package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdlink/crdlink/cmd/internal/hostaccess"
	"github.com/crdlink/crdlink/controllers/stages"
)

// stagesController takes kwok's flags by kwok's names.
type stagesController struct {
	flags        *pflag.FlagSet
	files        []string
	cidr         string
	leaseSeconds uint
	kubelet      kubeletFlags
	access       hostaccess.Flags
	options      stages.Options
}

func (s *stagesController) addFlags(flags *pflag.FlagSet) {
	s.flags = flags
	o := &s.options
	flags.StringArrayVar(&s.files, "stages", nil, "a `file` or folder of Stages, which replace the built-in ones for their kinds (repeatable)")
	flags.VarP(flags.Lookup("stages").Value, "config", "c", "kwok's name for --stages `file`")
	flags.BoolVar(&o.AllowHostFunctions, "allow-stage-host-functions", false, "let Stage objects call env, expandenv and getHostByName, so that whoever may write one can read this process's environment")
	flags.BoolVar(&o.Manage.AllNodes, "manage-all-nodes", false, "play every node, real ones too")
	flags.StringVar(&o.Manage.SingleNode, "manage-single-node", "", "play the node of this `name`")
	flags.StringVar(&o.Manage.NodeLabels, "manage-nodes-with-label-selector", "", "play the nodes whose labels match this `selector`")
	flags.StringVar(&o.Manage.NodeAnnotations, "manage-nodes-with-annotation-selector", "", "play the nodes whose annotations match this `selector`")
	flags.StringVar(&o.Manage.DisregardLabels, "disregard-status-with-label-selector", "", "play no Stage on objects whose labels match this `selector`")
	flags.StringVar(&o.Manage.DisregardAnnotations, "disregard-status-with-annotation-selector", "", "play no Stage on objects whose annotations match this `selector`")
	flags.StringVar(&o.NodeIP, "node-ip", "", "the `address` of nodes that have none")
	flags.StringVar(&o.NodeName, "node-name", "", "the host `name` that Node Stages get from NodeName")
	flags.Uint16Var(&o.NodePort, "node-port", 0, "the kubelet `port` that nodes advertise; with --client-ca-file it is served on loopback")
	flags.StringVar(&s.cidr, "cidr", "10.0.0.0/24", "the `range` of pod addresses on nodes that have no podCIDR")
	flags.UintVar(&s.leaseSeconds, "node-lease-duration-seconds", 0, "keep a Lease of this many `seconds` for each node (40 is usual)")
	flags.StringSlice("enable-crds", nil, "accepted for kwok's sake; objects of these `kinds` always count")
	s.access.Register(flags)
	s.kubelet.addFlags(flags)
}

func (s *stagesController) prepare(log logr.Logger) (err error) {
	o := &s.options
	if err := s.access.Check(); err != nil {
		return err
	}
	o.AllowHostFiles = s.access.Folders
	o.AllowHostDial = s.access.Addresses
	if o.Stages, err = stages.Load(s.files...); err != nil {
		return err
	}
	for _, warning := range o.Stages.Warnings {
		log.Info("Warning: " + warning)
	}
	if err := s.takeDefaults(o.Stages.Configuration); err != nil {
		return err
	}
	if err := o.Manage.Validate(); err != nil {
		return err
	}
	if o.PodRange, err = netip.ParsePrefix(s.cidr); err != nil {
		return fmt.Errorf("--cidr: %q is not a range such as 10.0.0.0/16", s.cidr)
	}
	if _, err := netip.ParseAddr(o.NodeIP); err != nil && o.NodeIP != "" {
		return fmt.Errorf("--node-ip: %q is not an IP address", o.NodeIP)
	}
	if s.leaseSeconds > math.MaxInt32 {
		return fmt.Errorf("--node-lease-duration-seconds: %d is more than a Lease can hold; 40 is usual", s.leaseSeconds)
	}
	o.LeaseDuration = time.Duration(s.leaseSeconds) * time.Second
	return s.kubelet.listen(log, o)
}

// takeDefaults gives each flag that was left out its value from a KwokConfiguration.
func (s *stagesController) takeDefaults(c stages.Configuration) error {
	values := map[string]any{
		"cidr": c.CIDR, "node-ip": c.NodeIP, "node-name": c.NodeName, "node-port": c.NodePort,
		"disregard-status-with-label-selector":      c.DisregardStatusWithLabelSelector,
		"disregard-status-with-annotation-selector": c.DisregardStatusWithAnnotationSelector,
		"node-lease-duration-seconds":               ptr.Deref(c.NodeLeaseDurationSeconds, 0),
		"server-address":                            c.ServerAddress,
		"tls-cert-file":                             c.TLSCertFile,
		"tls-private-key-file":                      c.TLSPrivateKeyFile,
	}
	nodes := map[string]any{
		"manage-all-nodes":                      c.ManageAllNodes,
		"manage-single-node":                    c.ManageSingleNode,
		"manage-nodes-with-label-selector":      c.ManageNodesWithLabelSelector,
		"manage-nodes-with-annotation-selector": c.ManageNodesWithAnnotationSelector,
	}
	// Flags that name nodes replace the file's choice whole, so that its manageAllNodes cannot widen them.
	if m := s.options.Manage; !m.AllNodes && m.SingleNode+m.NodeLabels+m.NodeAnnotations == "" {
		maps.Copy(values, nodes)
	}
	for name, value := range values {
		if text := fmt.Sprint(value); text != "" && !s.flags.Changed(name) {
			if err := s.flags.Set(name, text); err != nil {
				return fmt.Errorf("the KwokConfiguration in --stages: %w", err)
			}
		}
	}
	return nil
}

func (*stagesController) addToScheme(*runtime.Scheme) error { return nil }

// crds is empty because Stage objects are optional: their CRD is picked up whenever it comes.
func (*stagesController) crds() []string { return nil }

func (s *stagesController) start(ctx context.Context, mgr manager.Manager, ready func()) error {
	s.options.Ready = ready
	return stages.Run(ctx, mgr.GetConfig(), s.options)
}
