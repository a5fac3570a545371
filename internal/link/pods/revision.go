package pods

import (
	"strconv"

	"github.com/tidwall/gjson"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

const (
	deploymentRevision = "deployment.kubernetes.io/revision"
	daemonSetRevision  = "pod-template-generation"
)

// Revision is the template that a workload wants its pods to have. It is the zero value for a kind without revisions.
type Revision struct {
	// A Deployment numbers its ReplicaSets. The others label their pods.
	number       int64
	label, value string
}

// RevisionOf reads a live object.
func RevisionOf(obj *unstructured.Unstructured) Revision {
	switch obj.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps":
		number, _ := strconv.ParseInt(obj.GetAnnotations()[deploymentRevision], 10, 64) // a new one has none
		return Revision{number: number}
	case "StatefulSet.apps":
		value, _, _ := unstructured.NestedString(obj.Object, "status", "updateRevision")
		return Revision{label: appsv1.StatefulSetRevisionLabel, value: value}
	case "DaemonSet.apps":
		return Revision{label: daemonSetRevision, value: obj.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]}
	}
	return Revision{}
}

// Outdates reports whether one of the workload's pods is of an earlier template. numberOf gives the revision of a ReplicaSet, or zero.
func (r Revision) Outdates(pod Pod, numberOf func(types.UID) int64) bool {
	if r.value != "" {
		return pod.Labels[r.label] != "" && pod.Labels[r.label] != r.value
	}
	if r.number == 0 || len(pod.Family) < 2 {
		return false
	}
	own := numberOf(pod.Family[1])
	return own > 0 && own < r.number
}

// RevisionNumber returns that of a ReplicaSet which has pods, or zero.
func (x *Index) RevisionNumber(replicaSet types.UID) int64 {
	x.lineage.mu.Lock()
	defer x.lineage.mu.Unlock()
	return x.lineage.revisions[replicaSet]
}

func revisionNumberOf(item cluster.Item) int64 {
	return gjson.GetBytes(item.Raw, "metadata.annotations."+gjson.Escape(deploymentRevision)).Int()
}
