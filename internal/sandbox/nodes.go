package sandbox

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/config/crd"
	"github.com/crdlink/crdlink/controllers/stages"
	"github.com/crdlink/crdlink/internal/kube/interruptible"
	"github.com/crdlink/crdlink/internal/sandbox/egress"
)

const (
	// nodeLeaseDuration is a kubelet's.
	nodeLeaseDuration = 40 * time.Second
	// nodeTimeout is how long the Node Stages get to make a node Ready.
	nodeTimeout = time.Minute
)

// stageSet is the Stages that a sandbox plays.
type stageSet = stages.Set

// nodeSetup is what the simulated nodes need from the control plane.
type nodeSetup struct {
	// options.Nodes is the real count here: 0 means none.
	options Options
	stages  stageSet
	// config is an administrator's, without a rate limit.
	config *rest.Config
	// log writes to stages.log in the sandbox's folder.
	log logr.Logger
	// listener is the kubelet endpoint's.
	listener net.Listener
	// servingCert is what the API server expects of the kubelet endpoint. It is
	// valid for 127.0.0.1 and egress.KubeletIP.
	servingCert tls.Certificate
	// clientCAs verifies the API server's client certificate, and no other.
	clientCAs *x509.CertPool
	// metrics, unless nil, is the listener of metrics.k8s.io, whose client proxyCAs verifies.
	metrics  net.Listener
	proxyCAs *x509.CertPool
	router   *egress.Router
}

// loadStages reads and checks the Stage files, before any process starts.
func loadStages(ctx context.Context, opts Options) (stageSet, error) {
	var set stageSet
	err := interruptible.Run(ctx, func() (err error) {
		set, err = stages.Load(opts.StageFiles...)
		return err
	})
	if err != nil {
		return stageSet{}, err
	}
	if !opts.RealPods {
		set = set.WithSimulatedStorage()
	}
	replaced, err := set.ReplacedKinds()
	if len(replaced) > 0 {
		set.Warnings = append(set.Warnings, "--stages replaces the built-in Stages for "+strings.Join(replaced, ", ")+
			": only yours will play these. To keep the built-in ones too, leave out --stages and `kubectl apply` your Stages")
	}
	for _, warning := range set.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	return set, err
}

// startNodes creates the nodes and plays them until ctx ends. It returns once
// they are Ready; Start then waits for their not-ready taints to be lifted.
// ended blocks until the playing has ended: before ctx ends, that ends the sandbox.
func startNodes(ctx context.Context, setup nodeSetup) (ended func() error, err error) {
	client, err := kubernetes.NewForConfig(setup.config)
	if err != nil {
		return nil, err
	}
	endpoint := &stages.KubeletEndpoint{Listener: setup.listener, Certificate: setup.servingCert, ClientCAs: setup.clientCAs}
	var metrics *stages.KubeletEndpoint
	if setup.metrics != nil {
		metrics = &stages.KubeletEndpoint{Listener: setup.metrics, Certificate: setup.servingCert, ClientCAs: setup.proxyCAs}
	}

	ctx, cancel := context.WithCancel(logr.NewContext(ctx, setup.log))
	result := make(chan error, 1)
	go func() {
		defer cancel()
		result <- stages.Run(ctx, setup.config, stages.Options{
			Stages: setup.stages, Manage: setup.options.simulatedNodes(),
			NodeIP: loopback, NodeName: "localhost", LeaseDuration: nodeLeaseDuration, Kubelet: endpoint, MetricsAPI: metrics,
			AllowHostFiles: setup.options.AllowHostFiles, AllowHostDial: setup.options.AllowHostDial, HostProcess: setup.router.ProcessOfPod,
			Warn: stageWarner(setup.options.StageWarnings), AllowHostFunctions: setup.options.AllowStageHostFunctions,
		})
	}()
	if err := populate(ctx, client, setup.options, endpoint.Port()); err != nil {
		cancel()
		return nil, errors.Join(<-result, err)
	}
	return func() error { return <-result }, nil
}

// kubeletAddressType is the one that the API server prefers. No other client knows it.
const kubeletAddressType = "crdlink.dev/kubelet"

const simulatedLabel = "crdlink.dev/simulated"

// simulatedNodes goes by a label where a real node can be among them.
func (o Options) simulatedNodes() stages.Selection {
	if o.RealPods {
		return stages.Selection{NodeLabels: simulatedLabel + "=true"}
	}
	return stages.Selection{AllNodes: true}
}

// populate installs kwok's CRDs and the nodes, and waits until those are Ready.
func populate(ctx context.Context, client kubernetes.Interface, opts Options, kubeletPort int) error {
	count := opts.Nodes
	api := client.CoreV1().RESTClient()
	definitions, _ := crd.Kwok.ReadDir(".") // it is embedded
	for _, file := range definitions {
		definition, _ := crd.Kwok.ReadFile(file.Name())
		if err := api.Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
			SetHeader("Content-Type", "application/yaml").Body(definition).Do(ctx).Error(); err != nil {
			return fmt.Errorf("installing %s: %w", file.Name(), err)
		}
	}
	for i := range count {
		simulated := newNode(i, kubeletPort)
		if opts.RealPods {
			simulated.Spec.Taints = []corev1.Taint{{Key: v1alpha1.GroupVersion.Group + "/node", Value: "fake", Effect: corev1.TaintEffectNoSchedule}}
		}
		if _, err := client.CoreV1().Nodes().Create(ctx, simulated, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("creating node %s: %w", nodeName(i), err)
		}
	}

	until := func(done wait.ConditionWithContextFunc) error {
		return wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, nodeTimeout, true, done)
	}
	for i := range count {
		if err := until(func(ctx context.Context) (bool, error) {
			node, err := client.CoreV1().Nodes().Get(ctx, nodeName(i), metav1.GetOptions{})
			return err == nil && isReady(node), err
		}); err != nil {
			return fmt.Errorf("waiting for node %s to be Ready (Node Stages in a file replace the built-in ones, so one of them must set that): %w", nodeName(i), err)
		}
	}
	return nil
}

func (c *Cluster) checkKwokKinds(ctx context.Context) error {
	definitions, _ := crd.Kwok.ReadDir(".") // it is embedded
	var served metav1.APIResourceList
	err := c.client.CoreV1().RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).Do(ctx).Into(&served)
	// Each kind has its status too.
	if err == nil && len(served.APIResources) < 2*len(definitions) {
		return errors.New("it does not serve all of kwok's kinds")
	}
	return err
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func nodeName(index int) string { return fmt.Sprintf("node-%d", index) }

// newNode has its address and kubelet port from the start, so that logs work whatever the Node Stages write.
func newNode(index, kubeletPort int) *corev1.Node {
	name := nodeName(index)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("1k"),
		corev1.ResourceMemory:           resource.MustParse("4Ti"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Ti"),
		corev1.ResourcePods:             resource.MustParse("8k"),
		// Model servers ask for these, and would otherwise never be scheduled.
		"nvidia.com/gpu": resource.MustParse("1k"),
		"amd.com/gpu":    resource.MustParse("1k"),
		"rdma/hca":       resource.MustParse("1k"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname:   name,
			corev1.LabelOSStable:   "linux",
			corev1.LabelArchStable: runtime.GOARCH,
			simulatedLabel:         "true",
		}},
		// 10.128.0.0/9 holds 1,024 such ranges of 8,192 addresses.
		Spec: corev1.NodeSpec{PodCIDR: fmt.Sprintf("10.%d.%d.0/19", 128+index/8, index%8*32)},
		Status: corev1.NodeStatus{
			Capacity:        capacity,
			Allocatable:     capacity,
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: loopback}, {Type: corev1.NodeHostName, Address: name}, {Type: kubeletAddressType, Address: egress.KubeletIP}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(kubeletPort)}},
			NodeInfo:        corev1.NodeSystemInfo{OperatingSystem: "linux", Architecture: runtime.GOARCH},
		},
	}
}
