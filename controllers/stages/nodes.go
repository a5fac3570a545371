package stages

import (
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// nodeRole keeps the fleet's table of nodes.
type nodeRole struct{ *fleet }

func (r nodeRole) Changed(packed *objects.Packed) {
	name, uid, object := packed.Name, packed.UID, packed.Unpack()
	selected := r.scope.selects(object)
	r.mu.Lock()
	delete(r.departed, name)
	n := r.nodes[name]
	if selected && n.dropLease == nil && r.keepLease != nil {
		n.dropLease = r.keepLease(name, uid)
	} else if !selected && n.dropLease != nil {
		n.dropLease()
		n.dropLease = nil
	}
	n.uid, n.selected, n.ips, n.ranges = uid, selected, nodeIPs(object), podRanges(object)
	r.nodes[name] = n
	r.mu.Unlock()
	if r.keepLease == nil || !selected {
		r.setManaged(name, uid, selected)
	}
}

func (r nodeRole) Deleted(uid types.UID) {
	var gone string
	r.mu.Lock()
	for name, n := range r.nodes {
		if n.uid == uid {
			gone = name
			delete(r.nodes, name)
			if n.managed {
				r.departed[name] = time.Now()
			}
			if n.dropLease != nil {
				n.dropLease()
			}
		}
	}
	r.mu.Unlock()
	r.revisitPods(gone)
	r.forgetDeparted()
}

func (r nodeRole) Listed() {
	r.mu.Lock()
	r.listed = true
	r.mu.Unlock()
	r.podPlayer.revisit(terminating)
}

func (r nodeRole) admits(object *objects.Packed) bool {
	n, _ := r.node(object.GetName())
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
