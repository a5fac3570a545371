package plan

import (
	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// Recount keeps a role's counts true while its spec is invalid and nothing is planned.
func Recount(status rbg.RoleStatus, pods []*corev1.Pod, revisions map[string]*desired.Revision) rbg.RoleStatus {
	instances := byIndex(pods)
	status.Replicas = int32(len(instances))
	status.ReadyReplicas = 0
	status.UpdatedReplicas = min(status.UpdatedReplicas, status.Replicas)
	for _, pods := range instances {
		revision := revisions[revisionOf(pods[0])]
		if (revision == nil || revision.Size() == int64(len(pods))) && complete(pods) && every(pods, podReady) {
			status.ReadyReplicas++
		}
	}
	return status
}

// RevisionsInUse names the revisions that a role's records or pods refer to.
func RevisionsInUse(records []rbg.Instance, pods []*corev1.Pod) map[string]bool {
	used := map[string]bool{}
	for _, record := range records {
		used[record.Revision] = true
	}
	for _, pod := range pods {
		used[revisionOf(pod)] = true
	}
	return used
}
