package stages

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// nodeRole keeps the fleet's table of nodes.
type nodeRole struct{ *fleet }

func (r nodeRole) Changed(object *objects.Object) {
	name, uid := object.GetName(), object.GetUID()
	r.mu.Lock()
	n := r.nodes[name]
	if n.uid == "" && r.keepLease != nil {
		n.dropLease = r.keepLease(name, uid)
	}
	n.uid, n.ips, n.ranges = uid, nodeIPs(object), podRanges(object)
	r.nodes[name] = n
	r.mu.Unlock()
	if r.keepLease == nil {
		r.setManaged(name, uid, true)
	}
}

func (r nodeRole) Deleted(uid types.UID) {
	var gone string
	r.mu.Lock()
	for name, n := range r.nodes {
		if n.uid == uid {
			gone = name
			delete(r.nodes, name)
			if n.dropLease != nil {
				n.dropLease()
			}
		}
	}
	r.mu.Unlock()
	r.revisitPods(gone)
}

func (r nodeRole) Listed() {
	r.mu.Lock()
	r.listed = true
	r.mu.Unlock()
	r.podPlayer.revisit(terminating)
}

func (r nodeRole) admits(object *objects.Object) bool {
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
