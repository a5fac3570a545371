package stages

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// podRole keeps the fleet's addresses and logs.
type podRole struct{ *fleet }

func (r podRole) Changed(pod *objects.Object) {
	if nodeOf(pod) == "" {
		return
	}
	if r.options.Kubelet != nil {
		r.journal.Record(pod, time.Now())
	}
	if objects.Field(pod.Object, "spec", "hostNetwork") == true {
		return
	}
	for _, entry := range objects.List(pod.Object, "status", "podIPs") {
		if address, err := netip.ParseAddr(objects.String(entry, "ip")); err == nil {
			r.addresses.Reserve(pod.GetUID(), address)
		}
	}
}

func (r podRole) Deleted(uid types.UID) {
	r.addresses.Release(uid)
	r.journal.Forget(uid)
}

func (podRole) Listed() {}

func (r podRole) admits(pod *objects.Object) bool {
	name := nodeOf(pod)
	r.mu.RLock()
	defer r.mu.RUnlock()
	if n, known := r.nodes[name]; known {
		return n.managed
	}
	// With its node gone, nothing else would finish the pod's deletion. A real node's pods are not ours to end.
	return name != "" && r.listed && terminating(pod) &&
		(r.scope.selectsName(name) || r.departed[name] || r.scope.hasNodeSelector() && simulated(pod))
}

// simulated recognises a pod that was played before, when its node is no longer there to say so.
func simulated(pod *objects.Object) bool {
	return slices.ContainsFunc(objects.List(pod.Object, "status", "containerStatuses"), func(status any) bool {
		return strings.HasPrefix(objects.String(status, "containerID"), "simulated://")
	})
}

func nodeOf(pod *objects.Object) string { return objects.String(pod.Object, "spec", "nodeName") }

func terminating(object *objects.Object) bool {
	return objects.Field(object.Object, "metadata", "deletionTimestamp") != nil
}
