// Package sandbox runs a throwaway Kubernetes cluster without Docker: an
// embedded etcd, the real API server, controller manager and scheduler, and
// nodes and pods that are played by Stages. On Linux it can also have one node that runs containers.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/sandbox/egress"
	"github.com/crdlink/crdlink/internal/sandbox/node"
	"github.com/crdlink/crdlink/internal/sandbox/skip"
)

const (
	// NoNodes is the Options.Nodes of a cluster without nodes.
	NoNodes = -1
	// MaxNodes is the most nodes that a sandbox starts with.
	MaxNodes = 1000

	// startTimeout is far above a usual start, so that a busy machine is not taken for a broken one.
	startTimeout = 3 * time.Minute
)

// Options describe a sandbox. The zero value is a cluster of one node with the built-in Stages.
type Options struct {
	// Nodes is the number of simulated nodes: 0 means one, and NoNodes none.
	Nodes int
	// RealPods adds a node that runs containers, and taints the simulated ones. Only crdlink-sandbox itself can start that.
	RealPods bool
	// Offline leaves that node without an uplink.
	Offline bool
	// StageFiles replace the built-in Stages for the kinds that they cover.
	StageFiles []string
	// AllowStageHostFunctions lets Stage objects call env, expandenv and getHostByName.
	AllowStageHostFunctions bool
	// AllowHostFiles and AllowHostDial say what the cluster's Logs and PortForward objects may reach on this machine.
	AllowHostFiles, AllowHostDial []string
	// StageWarnings, if set, gets the first few failures and warnings of each Stage while the sandbox runs.
	StageWarnings io.Writer
	// Bare makes a plain control plane: no nodes, no Stage controller and no Stage CRD.
	Bare bool
	// APIServerFlags come after the sandbox's own flags for kube-apiserver. Paths in them must be absolute.
	APIServerFlags []string
	// BinDir holds the control plane's binaries. If empty, they are searched for, or else fetched.
	BinDir string
	// FetchProgress, if set, is told how that fetch goes.
	FetchProgress io.Writer
	// Dir is the folder for credentials, data and logs. It must not exist yet,
	// and is removed when the sandbox stops. If empty, it is a temporary folder.
	Dir string
}

// Cluster is a running sandbox.
type Cluster struct {
	// Kubeconfig is the path of an administrator's kubeconfig, whose context is ContextName.
	Kubeconfig string
	// Config holds the same credentials, without a rate limit. Copy it before changing it.
	Config *rest.Config
	// Dir holds the credentials, the data and a NAME.log for each component.
	Dir string

	client kubernetes.Interface
	// A bare sandbox has neither the kubelet endpoint's port, nor simulated pods whose webhooks need skipping.
	kubelet net.Listener
	skipper *skip.Controller
	router  *egress.Router
	// metrics is the port of metrics.k8s.io, which is served only if all pods are simulated.
	metrics net.Listener
	// node and registry are set if pods are real. The second is an address.
	node     *node.Node
	registry string
	// life ends when a component dies or Stop is called; its cause says which.
	life context.Context
	end  context.CancelCauseFunc

	mu        sync.Mutex // orders Stop and RestartAPIServer
	cleanups  []func() error
	group     *processGroup
	apiServer *process
}

var errStopped = errors.New("the sandbox was stopped")

// Start returns once a pod can be created in the default namespace and be
// scheduled. ctx bounds the start only: the cluster runs until Stop, or until
// this process ends in any way.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	if opts.Nodes < NoNodes || opts.Nodes > MaxNodes {
		return nil, fmt.Errorf("a sandbox cannot have %d nodes: ask for at most %d", opts.Nodes, MaxNodes)
	}
	if opts.Bare && (opts.Nodes > 0 || len(opts.StageFiles) > 0 || opts.RealPods) {
		return nil, errors.New("a bare sandbox plays nothing, so it takes neither nodes nor Stage files")
	}
	opts.Nodes = max(cmp.Or(opts.Nodes, 1), 0)
	stages, err := loadStages(ctx, opts)
	if err != nil {
		return nil, err
	}
	binaries, err := Prepare(ctx, opts)
	if err != nil {
		return nil, err
	}

	c := &Cluster{}
	c.life, c.end = context.WithCancelCause(context.Background())
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("gave up after %s", startTimeout))
	defer cancel()
	detach := context.AfterFunc(ctx, func() { c.end(context.Cause(ctx)) })
	err = c.start(opts, binaries, stages)
	if !detach() && err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		// A death explains whatever else failed because of it.
		if died := (*componentError)(nil); errors.As(c.Err(), &died) {
			err = died
		}
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) onStop(cleanup func() error) {
	c.cleanups = append(c.cleanups, cleanup)
}

// Done is closed when a component dies or Stop is called.
func (c *Cluster) Done() <-chan struct{} {
	return c.life.Done()
}

// Err names the component that died, with the end of its log. It is nil if none has.
func (c *Cluster) Err() error {
	if err := context.Cause(c.life); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

// Stop ends every component and removes the folder. It is needed after a
// component has died too, and may be called more than once.
func (c *Cluster) Stop() error {
	c.end(errStopped)
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, cleanup := range slices.Backward(c.cleanups) {
		errs = append(errs, cleanup())
	}
	c.cleanups = nil
	return errors.Join(errs...)
}

// RestartAPIServer kills the API server, starts it on the same port with the
// same data, and waits until it is ready.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := context.Cause(c.life); err != nil {
		return err
	}
	if err := c.apiServer.kill(); err != nil {
		return err
	}
	next, err := c.launch(c.apiServer.cmd.Path, c.apiServer.cmd.Args[1:], nil)
	if err != nil {
		c.end(err)
		return err
	}
	c.apiServer = next

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(context.Cause(c.life)) })()
	return c.awaitAPIServer(ctx)
}

func openLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
