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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/controllers/stages/internal/rules"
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
// +kubebuilder:rbac:groups=kwok.x-k8s.io,resources=stages;clusterlogs;clusterportforwards;clusterresourceusages;logs;metrics;portforwards;resourceusages,verbs=list;watch
// +kubebuilder:rbac:groups=kwok.x-k8s.io,resources=stages/status;clusterlogs/status;clusterportforwards/status;clusterresourceusages/status;logs/status;metrics/status;portforwards/status;resourceusages/status,verbs=patch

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
	// Kubelet, if set, serves the logs, forwards and Metrics of simulated containers.
	Kubelet *KubeletEndpoint
	// MetricsAPI, if set, serves metrics.k8s.io. Its ClientCAs must verify the API server's certificate as a proxy.
	MetricsAPI *KubeletEndpoint
	// AllowHostFiles holds the folders that Logs objects may read from, and AllowHostDial the HOST:PORTs that PortForward
	// objects may lead to. The rules in Stages need neither.
	AllowHostFiles, AllowHostDial []string
	// HostProcess, if set, returns nil unless pods with these labels stand for a process on this machine. Its result gives
	// the address for one of their ports, or none.
	HostProcess func(ctx context.Context, namespace string, labels map[string]string) func(port int32) string
	// Ready, if set, is called once the cluster's Stages, nodes and pods have been listed and are being played.
	Ready func()
	// Warn, if set, hears of what a Stage's author should see and the log alone might hide. A rule is named with its
	// kind, as in "Logs default/web". Calls may be concurrent.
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

	fixed        []*language.Stage
	cluster      clusterObjects
	clusterRules []*clusterObjects
	// objectOptions and objectAccess are for compiling the cluster's objects.
	objectOptions language.Options
	objectAccess  rules.Access
	// schedulers holds one entry for each kind that has Stages. It is nil while the kind is not served.
	schedulers map[schema.GroupVersionKind]*scheduler
	// aliases leads from a resource's singular name to its kind, so that Stages share a scheduler whichever they use.
	aliases map[schema.GroupVersionKind]schema.GroupVersionKind
}

// Run plays the selected nodes, their pods, and the other kinds that Stages name, until ctx ends. It logs to the
// logger in ctx.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	for _, endpoint := range []*KubeletEndpoint{options.Kubelet, options.MetricsAPI} {
		if endpoint == nil {
			continue
		}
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
		objectAccess:  rules.Access{Folders: options.AllowHostFiles, Addresses: options.AllowHostDial},
		cluster:       clusterObjects{kind: stageKind},
	}
	for _, kind := range rules.Kinds {
		c.clusterRules = append(c.clusterRules, &clusterObjects{kind: kind})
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

	c.tasks.Go(func() { c.checkRightToCRDs(ctx) })
	c.tasks.Go(func() { c.simulation.meter.Run(ctx) })

	if err = c.serveEndpoints(ctx, options); err != nil {
		cancel()
	}
	c.tasks.Wait()
	return err
}

// checkRightToCRDs only names it if it is missing. Kinds are then found by discovery.
func (c *controller) checkRightToCRDs(ctx context.Context) {
	err := c.client.REST.Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").Param("limit", "1").Do(ctx).Error()
	if apierrors.IsForbidden(err) {
		c.log.Error(err, "Going on without watching CRDs, so one that comes later may count only after a restart")
	}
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
