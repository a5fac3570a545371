package stages

import (
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// podRole keeps the fleet's addresses and logs.
type podRole struct{ *fleet }

func (r podRole) Changed(pod *objects.Packed) {
	if pod.NodeName == "" {
		return
	}
	if r.options.Kubelet != nil {
		r.journal.Record(pod.Unpack(), time.Now())
	}
	if pod.Get("spec.hostNetwork").Bool() {
		return
	}
	for _, entry := range pod.Get("status.podIPs").Array() {
		if address, err := netip.ParseAddr(entry.Get("ip").Str); err == nil {
			r.addresses.Reserve(pod.GetUID(), address)
		}
	}
}

func (r podRole) Deleted(uid types.UID) {
	r.addresses.Release(uid)
	r.journal.Forget(uid)
}

func (podRole) Listed() {}

func (r podRole) admits(pod *objects.Packed) bool {
	name := pod.NodeName
	r.mu.RLock()
	defer r.mu.RUnlock()
	if n, known := r.nodes[name]; known {
		return n.managed
	}
	// With its node gone, nothing else would finish the pod's deletion. A real node's pods are not ours to end.
	return name != "" && r.listed && terminating(pod) &&
		(r.scope.selectsName(name) || !r.departed[name].IsZero() || r.scope.hasNodeSelector() && simulated(pod))
}

// simulated recognises a pod that was played before, when its node is no longer there to say so.
func simulated(pod *objects.Packed) bool {
	return pod.Get(`status.containerStatuses.#(containerID%"simulated://*")`).Exists()
}

func terminating(object *objects.Packed) bool {
	return object.Get("metadata.deletionTimestamp").Str != ""
}
