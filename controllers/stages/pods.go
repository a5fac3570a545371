package stages

import (
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// podHandler keeps the simulation's addresses and logs.
type podHandler struct{ *simulation }

func (h podHandler) Changed(pod *objects.Packed) {
	if pod.NodeName == "" {
		return
	}
	if h.options.Kubelet != nil {
		h.history.Record(pod.Unpack(), time.Now())
	}
	if h.options.Kubelet != nil || h.options.MetricsAPI != nil {
		h.meter.SetPod(pod)
	}
	if pod.Get("spec.hostNetwork").Bool() {
		return
	}
	for _, entry := range pod.Get("status.podIPs").Array() {
		if address, err := netip.ParseAddr(entry.Get("ip").Str); err == nil {
			h.addresses.Reserve(pod.GetUID(), address)
		}
	}
}

func (h podHandler) Deleted(uid types.UID) {
	h.addresses.Release(uid)
	h.history.Forget(uid)
	h.meter.DeletePod(uid)
}

func (podHandler) Listed() {}

func (h podHandler) manages(pod *objects.Packed) bool {
	name := pod.NodeName
	h.mu.RLock()
	defer h.mu.RUnlock()
	if n, known := h.nodes[name]; known {
		return n.managed
	}
	// With its node gone, nothing else would finish the pod's deletion. A real node's pods are not ours to end.
	return name != "" && h.listed && terminating(pod) &&
		(h.scope.selectsName(name) || !h.deletedAt[name].IsZero() || h.scope.hasNodeSelector() && simulated(pod))
}

// simulated recognises a pod that was played before, when its node is no longer there to say so.
func simulated(pod *objects.Packed) bool {
	return pod.Get(`status.containerStatuses.#(containerID%"simulated://*")`).Exists()
}

func terminating(object *objects.Packed) bool {
	return object.Get("metadata.deletionTimestamp").Str != ""
}
