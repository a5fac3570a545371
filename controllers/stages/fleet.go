package stages

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/crdlink/crdlink/controllers/stages/internal/addresses"
	"github.com/crdlink/crdlink/controllers/stages/internal/kubelet"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

var defaultRange = netip.MustParsePrefix("10.0.0.0/24")

// fleet is the simulated nodes and their pods. It is also the language.Environment of every template.
type fleet struct {
	options               Options
	scope                 scope
	nodePlayer, podPlayer *player
	addresses             addresses.Book
	journal               kubelet.Journal
	// keepLease starts renewing a node's Lease. It is nil when there are no leases.
	keepLease func(name string, uid types.UID) context.CancelFunc

	mu    sync.RWMutex
	nodes map[string]node
	// departed holds the nodes that were managed when they were deleted, with the time of that.
	departed map[string]time.Time
	listed   bool
}

type node struct {
	uid    types.UID
	ips    []string
	ranges []netip.Prefix
	// selected is set while the node is one of those to manage, and managed once its Lease, if any, is held too.
	selected, managed bool
	dropLease         context.CancelFunc
}

func newFleet(ctx context.Context, c *controller, options Options, clientset kubernetes.Interface) *fleet {
	f := &fleet{options: options, scope: c.scope, nodes: map[string]node{}, departed: map[string]time.Time{}}
	f.nodePlayer = newPlayer(c, objects.Nodes, nodeRole{f})
	f.podPlayer = newPlayer(c, objects.Pods, podRole{f})
	f.addresses.Overflowed = func(exhausted netip.Prefix) {
		c.log.Info("A pod range is used up, so addresses beyond it follow; give the node a larger podCIDR, or widen --cidr", "range", exhausted.String())
	}
	if options.LeaseDuration > 0 {
		f.keepLease = func(name string, uid types.UID) context.CancelFunc {
			ctx, cancel := context.WithCancel(ctx)
			keeper := &leaseKeeper{leases: clientset.CoordinationV1().Leases(corev1.NamespaceNodeLease), node: name, uid: uid, duration: options.LeaseDuration}
			c.tasks.Go(func() { keeper.run(ctx, func(held bool) { f.setManaged(name, uid, held) }) })
			return cancel
		}
	}
	return f
}

func (f *fleet) node(name string) (node, bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	n, ok := f.nodes[name]
	return n, ok
}

func (f *fleet) setManaged(name string, uid types.UID, managed bool) {
	f.mu.Lock()
	n := f.nodes[name]
	// A lease keeper may still report after its node has left the selection.
	managed = managed && n.selected
	changed := n.uid == uid && n.managed != managed
	if changed {
		n.managed = managed
		f.nodes[name] = n
	}
	f.mu.Unlock()
	if changed {
		f.nodePlayer.queue.Add(uid)
		f.revisitPods(name)
	}
}

func (f *fleet) revisitPods(node string) {
	f.podPlayer.revisit(func(pod *objects.Packed) bool { return pod.NodeName == node })
}

// forgetDeparted drops the deleted nodes that have no pods left. Recent ones stay, since the watch of pods may lag.
func (f *fleet) forgetDeparted() {
	occupied := f.podPlayer.nodeNames()
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.departed, func(name string, at time.Time) bool { return !occupied[name] && time.Since(at) > time.Minute })
}

// Kubelet implements language.Environment.
func (f *fleet) Kubelet() (ip, hostname string, port int) {
	return f.options.NodeIP, f.options.NodeName, f.options.nodePort()
}

// NodeIPs implements language.Environment.
func (f *fleet) NodeIPs(name string) []string {
	if n, _ := f.node(name); len(n.ips) > 0 || f.options.NodeIP == "" {
		return n.ips
	}
	return []string{f.options.NodeIP}
}

// PodIPs implements language.Environment.
func (f *fleet) PodIPs(pod types.UID, nodeName string) []string {
	n, known := f.node(nodeName)
	if !known && nodeName != "" {
		return nil
	}
	if len(n.ranges) == 0 {
		n.ranges = []netip.Prefix{cmp.Or(f.options.PodRange, defaultRange)}
	}
	var ips []string
	for _, from := range n.ranges {
		ips = append(ips, f.addresses.Assign(pod, from).String())
	}
	return ips
}
