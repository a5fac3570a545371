package stages

import (
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// nodeHandler keeps the simulation's table of nodes.
type nodeHandler struct{ *simulation }

func (h nodeHandler) Changed(packed *objects.Packed) {
	name, uid := packed.Name, packed.UID
	object := packed.Unpack()
	selected := h.scope.selects(object)
	h.mu.Lock()
	delete(h.deletedAt, name)
	n := h.nodes[name]
	if selected && n.dropLease == nil && h.keepLease != nil {
		n.dropLease = h.keepLease(name, uid)
	} else if !selected && n.dropLease != nil {
		n.dropLease()
		n.dropLease = nil
	}
	n.uid = uid
	n.selected = selected
	n.ips = nodeIPs(object)
	n.ranges = podRanges(object)
	h.nodes[name] = n
	h.mu.Unlock()
	if selected {
		h.meter.SetNode(name, packed)
	} else {
		h.meter.SetNode(name, nil)
	}
	if h.keepLease == nil || !selected {
		h.setManaged(name, uid, selected)
	}
}

func (h nodeHandler) Deleted(uid types.UID) {
	var gone string
	h.mu.Lock()
	for name, n := range h.nodes {
		if n.uid == uid {
			gone = name
			delete(h.nodes, name)
			if n.managed {
				h.deletedAt[name] = time.Now()
			}
			if n.dropLease != nil {
				n.dropLease()
			}
		}
	}
	h.mu.Unlock()
	h.meter.SetNode(gone, nil)
	h.requeuePods(gone)
	h.forgetDeleted()
}

func (h nodeHandler) Listed() {
	h.mu.Lock()
	h.listed = true
	h.mu.Unlock()
	h.podScheduler.requeue(terminating)
}

func (h nodeHandler) manages(object *objects.Packed) bool {
	n, _ := h.node(object.GetName())
	return n.managed
}

// nodeIPs returns a node's first address of each family, internal ones before external ones.
func nodeIPs(node *objects.Object) []string {
	var ips []string
	seen := map[bool]bool{}
	for _, kind := range []string{"InternalIP", "ExternalIP"} {
		for _, entry := range objects.List(node.Object, "status", "addresses") {
			address, err := netip.ParseAddr(objects.String(entry, "address"))
			if err == nil && objects.String(entry, "type") == kind && !seen[address.Is4()] {
				seen[address.Is4()] = true
				ips = append(ips, address.String())
			}
		}
	}
	return ips
}

// podRanges reads podCIDRs alone, which the API server fills in from podCIDR.
func podRanges(node *objects.Object) []netip.Prefix {
	var ranges []netip.Prefix
	for _, text := range objects.List(node.Object, "spec", "podCIDRs") {
		if prefix, err := netip.ParsePrefix(objects.String(text)); err == nil {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}
