// Package stages plays nodes, pods and objects of any other kind by Stages, as kwok does. It runs no containers.
package stages

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"github.com/crdlink/crdlink/controllers/stages/internal/kubelet"
	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/printable"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 rbac:roleName=crdlink paths=. output:rbac:dir=../../config/deploy/stages

// The role covers Stages on nodes and pods. Those on other kinds need rights that only their authors know.
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes/status;pods/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create;update
// +kubebuilder:rbac:groups=kwok.x-k8s.io,resources=stages,verbs=list;watch
// +kubebuilder:rbac:groups=kwok.x-k8s.io,resources=stages/status,verbs=patch

// Options configure Run.
type Options struct {
	// Stages replace the built-in ones for the kinds that they cover. Stage objects in the cluster add to both.
	Stages Set
	// AllowHostFunctions lets Stage objects call env, expandenv and getHostByName, as those in Stages always may.
	AllowHostFunctions bool
	// Manage names the nodes to play. No other node is touched, nor any pod on one.
	Manage Selection
	// NodeIP, NodeName and NodePort are what the template functions of those names return. NodePort defaults to
	// the port of Kubelet.
	NodeIP, NodeName string
	NodePort         uint16
	// PodRange serves the pods of nodes that have no podCIDR. The default is 10.0.0.0/24.
	PodRange netip.Prefix
	// LeaseDuration is that of the nodes' Leases. With zero there are none, and nodes rely on a heartbeat Stage.
	LeaseDuration time.Duration
	// Kubelet, if set, serves the logs of simulated containers.
	Kubelet *KubeletEndpoint
	// Ready, if set, is called once the cluster's Stages, nodes and pods have been listed and are being played.
	Ready func()
	// Warn, if set, hears of what a Stage's author should see and the log alone might hide. Calls may be concurrent.
	Warn func(stage, message string)
}

func (o Options) nodePort() int { return cmp.Or(int(o.NodePort), o.Kubelet.Port()) }

// KubeletEndpoint is where the API server reaches the simulated kubelets.
type KubeletEndpoint struct {
	// Listener is a TCP listener, which Run closes.
	Listener    net.Listener
	Certificate tls.Certificate
	// ClientCAs must verify the API server's client certificate and no other: whoever it verifies is let in.
	ClientCAs *x509.CertPool
}

// Port returns the port that nodes advertise, or 0 when there is no endpoint.
func (k *KubeletEndpoint) Port() int {
	if k == nil {
		return 0
	}
	return k.Listener.Addr().(*net.TCPAddr).Port
}

type controller struct {
	log        logr.Logger
	client     objects.Client
	catalog    *kinds.Catalog
	events     record.EventRecorder
	onWarn     func(stage, message string)
	simulation *simulation
	scope      scope
	tasks      sync.WaitGroup
	// changed asks for another pass of runSchedulers.
	changed chan struct{}
	// stagesLoaded is closed once the Stage objects that were there at the start are in force. No Stage runs
	// before, or a restart would let a built-in Stage win over them.
	stagesLoaded chan struct{}

	fixed   []*language.Stage
	cluster clusterStages
	// objectOptions are for compiling Stage objects.
	objectOptions language.Options
	// schedulers holds one entry for each kind that has Stages. It is nil while the kind is not served.
	schedulers map[schema.GroupVersionKind]*scheduler
	// aliases leads from a resource's singular name to its kind, so that Stages share a scheduler whichever they use.
	aliases map[schema.GroupVersionKind]schema.GroupVersionKind
}

// Run plays the selected nodes, their pods, and the other kinds that Stages name, until ctx ends. It logs to the
// logger in ctx.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	if endpoint := options.Kubelet; endpoint != nil {
		defer endpoint.Listener.Close()
		if endpoint.ClientCAs == nil {
			return errors.New("the kubelet endpoint needs the authority of the API server's client certificate")
		}
	}
	scope, err := options.Manage.compile()
	if err != nil {
		return err
	}
	fixed, err := options.fixedStages()
	if err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	client, err := objects.NewClient(config, clientset.CoreV1().RESTClient())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: clientset.CoreV1().Events("")})

	c := &controller{
		log:          logr.FromContextOrDiscard(ctx),
		client:       client,
		events:       broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kwok_controller"}),
		onWarn:       options.Warn,
		changed:      make(chan struct{}, 1),
		stagesLoaded: make(chan struct{}),
		scope:        scope,
		fixed:        fixed,
		schedulers:   map[schema.GroupVersionKind]*scheduler{},

		objectOptions: language.Options{HostFunctions: options.AllowHostFunctions},
	}
	c.catalog = kinds.NewCatalog(ctx, client.Cluster, c.notify)
	c.simulation = newSimulation(ctx, c, options, clientset)
	c.schedulers[language.Node] = c.simulation.nodeScheduler
	c.schedulers[language.Pod] = c.simulation.podScheduler
	c.distributeStages(fixed)
	c.simulation.nodeScheduler.start(ctx)
	c.simulation.podScheduler.start(ctx)
	c.tasks.Go(func() { c.runSchedulers(ctx) })
	if options.Ready != nil {
		c.tasks.Go(func() {
			if c.simulation.nodeScheduler.awaitStart(ctx) && c.simulation.podScheduler.awaitStart(ctx) {
				options.Ready()
			}
		})
	}

	if endpoint := options.Kubelet; endpoint != nil {
		server := kubelet.Server{History: &c.simulation.history, Rules: options.Stages.logRules, Pod: c.readPod}
		err = server.Serve(ctx, endpoint.Listener, endpoint.Certificate, endpoint.ClientCAs)
		if err != nil {
			err = fmt.Errorf("serving the kubelet endpoint: %w", err)
			cancel()
		}
	}
	c.tasks.Wait()
	return err
}

func (c *controller) notify() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *controller) warn(stage, message string) {
	if c.onWarn != nil {
		c.onWarn(stage, printable.Text(message))
	}
}

func (c *controller) readPod(ctx context.Context, namespace, name string) (*objects.Object, error) {
	response, err := c.client.Get(ctx, objects.Target{Resource: objects.Pods, Namespace: namespace, Name: name})
	if err != nil {
		return nil, err
	}
	return objects.Decode(response)
}
