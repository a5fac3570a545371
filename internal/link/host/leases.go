package host

import (
	"context"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

var leases = cluster.NewResource("coordination.k8s.io/v1", "Lease", "leases", true)

// releaseLeases frees those that an earlier process of this machine holds, where an operator elects a leader whatever its flags say.
// A holder that still runs takes its Lease back. If this fails, the new process merely waits for the Lease to expire.
func releaseLeases(ctx context.Context, client *cluster.Client, namespace, podName string) {
	machine, _ := os.Hostname()
	var held []cluster.Meta
	_, _ = client.List(ctx, cluster.Query{Resource: leases, Namespace: namespace}, func(lease cluster.Item) {
		// Go's managers append "_" and something random.
		holder, _, _ := strings.Cut(gjson.GetBytes(lease.Raw, "spec.holderIdentity").Str, "_")
		// The control plane may run on this machine too.
		if holder != "" && (holder == machine || holder == podName) && !strings.HasPrefix(lease.Name, "kube-") {
			held = append(held, lease.Meta)
		}
	})
	for _, lease := range held {
		patch := map[string]map[string]string{"metadata": {"resourceVersion": lease.ResourceVersion}, "spec": {"holderIdentity": ""}}
		_ = client.Merge(ctx, leases, namespace, lease.Name, patch)
	}
}
