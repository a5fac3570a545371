package stages

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/controllers/stages/internal/addresses"
	"github.com/crdlink/crdlink/controllers/stages/internal/kubelet"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/controllers/stages/internal/usage"
)

var defaultRange = netip.MustParsePrefix("10.0.0.0/24")

// simulation is the simulated nodes and their pods. It is also the language.Environment of every template.
type simulation struct {
	options                     Options
	scope                       scope
	nodeScheduler, podScheduler *scheduler
	addresses                   addresses.Allocator
	history                     kubelet.History
	meter                       *usage.Meter
	storageClass                func(name string) (*storagev1.StorageClass, error)
	// keepLease starts renewing a node's Lease. It is nil when there are no leases.
	keepLease func(name string, uid types.UID) context.CancelFunc

	mu    sync.RWMutex
	nodes map[string]node
	// deletedAt holds the nodes that were managed when they were deleted, with the time of that.
	deletedAt map[string]time.Time
	listed    bool
}

type node struct {
	uid    types.UID
	ips    []string
	ranges []netip.Prefix
	// selected is set while the node is one of those to manage, and managed once its Lease, if any, is held too.
	selected, managed bool
	dropLease         context.CancelFunc
}

func newSimulation(ctx context.Context, c *controller, options Options, clientset kubernetes.Interface) *simulation {
	s := &simulation{options: options, scope: c.scope, nodes: map[string]node{}, deletedAt: map[string]time.Time{}}
	s.storageClass = func(name string) (*storagev1.StorageClass, error) {
		return clientset.StorageV1().StorageClasses().Get(ctx, name, metav1.GetOptions{})
	}
	s.meter = usage.NewMeter(c.reportUsageFailure)
	s.meter.SetRules(options.Stages.rules)
	s.nodeScheduler = newScheduler(c, objects.Nodes, nodeHandler{s})
	s.podScheduler = newScheduler(c, objects.Pods, podHandler{s})
	s.addresses.Overflowed = func(exhausted netip.Prefix) {
		c.log.Info("A pod range is used up, so addresses beyond it follow; give the node a larger podCIDR, or widen --cidr", "range", exhausted.String())
	}
	if options.LeaseDuration > 0 {
		s.keepLease = func(name string, uid types.UID) context.CancelFunc {
			ctx, cancel := context.WithCancel(ctx)
			keeper := &leaseKeeper{leases: clientset.CoordinationV1().Leases(corev1.NamespaceNodeLease), node: name, uid: uid, duration: options.LeaseDuration}
			c.tasks.Go(func() { keeper.run(ctx, func(held bool) { s.setManaged(name, uid, held) }) })
			return cancel
		}
	}
	return s
}

// ReclaimPolicy asks the API server, since a class may have been created just before its claim.
func (s *simulation) ReclaimPolicy(class string) (string, error) {
	policy := corev1.PersistentVolumeReclaimDelete
	if len(validation.IsDNS1123Subdomain(class)) > 0 {
		return string(policy), nil
	}
	found, err := s.storageClass(class)
	if apierrors.IsNotFound(err) {
		return string(policy), nil
	} else if err != nil {
		return "", err
	}
	return string(ptr.Deref(found.ReclaimPolicy, policy)), nil
}

func (s *simulation) node(name string) (node, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	n, ok := s.nodes[name]
	return n, ok
}

func (s *simulation) setManaged(name string, uid types.UID, managed bool) {
	s.mu.Lock()
	n := s.nodes[name]
	// A lease keeper may still report after its node has left the selection.
	managed = managed && n.selected
	changed := n.uid == uid && n.managed != managed
	if changed {
		n.managed = managed
		s.nodes[name] = n
	}
	s.mu.Unlock()
	if changed {
		s.nodeScheduler.queue.Add(uid)
		s.requeuePods(name)
	}
}

func (s *simulation) requeuePods(node string) {
	s.podScheduler.requeue(func(pod *objects.Packed) bool { return pod.NodeName == node })
}

// forgetDeleted drops the deleted nodes that have no pods left. Recent ones stay, since the watch of pods may lag.
func (s *simulation) forgetDeleted() {
	occupied := s.podScheduler.nodeNames()
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.deletedAt, func(name string, at time.Time) bool { return !occupied[name] && time.Since(at) > time.Minute })
}

// Kubelet implements language.Environment.
func (s *simulation) Kubelet() (ip, hostname string, port int) {
	return s.options.NodeIP, s.options.NodeName, s.options.nodePort()
}

// NodeIPs implements language.Environment.
func (s *simulation) NodeIPs(name string) []string {
	if n, _ := s.node(name); len(n.ips) > 0 || s.options.NodeIP == "" {
		return n.ips
	}
	return []string{s.options.NodeIP}
}

// PodIPs implements language.Environment.
func (s *simulation) PodIPs(pod types.UID, nodeName string) []string {
	n, known := s.node(nodeName)
	if !known && nodeName != "" {
		return nil
	}
	if len(n.ranges) == 0 {
		n.ranges = []netip.Prefix{cmp.Or(s.options.PodRange, defaultRange)}
	}
	var ips []string
	for _, from := range n.ranges {
		ips = append(ips, s.addresses.Assign(pod, from).String())
	}
	return ips
}
