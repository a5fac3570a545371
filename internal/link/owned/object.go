// Package owned follows what a row's custom resources own besides pods, at any depth: workloads, which are judged, and other custom resources, which explain.
package owned

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// Workloads are the kinds that count towards a row.
var Workloads = []kinds.Kind{
	{Resource: cluster.NewResource("apps/v1", "Deployment", "deployments", true)},
	{Resource: cluster.NewResource("apps/v1", "StatefulSet", "statefulsets", true)},
	{Resource: cluster.NewResource("apps/v1", "DaemonSet", "daemonsets", true)},
	{Resource: cluster.NewResource("apps/v1", "ReplicaSet", "replicasets", true)},
	{Resource: cluster.NewResource("batch/v1", "Job", "jobs", true)},
}

// Object is something that a custom resource owns.
type Object struct {
	Ref     manifest.Ref
	Kind    *kinds.Kind
	Created time.Time
	// Family holds the UIDs of the object and of all its ancestors, the nearest first.
	Family []types.UID
	readiness.Result
	// Finished is set for a Job that has failed. It may explain, but it is history.
	Finished bool
	// PodLabels and Revision are set for a workload.
	PodLabels labels.Set
	Revision  pods.Revision
}

// IsWorkload is false for a custom resource.
func (o Object) IsWorkload() bool { return manifest.BuiltIn(o.Ref.Group) }

// isCandidate leaves out a ReplicaSet of a Deployment and a Job of a CronJob, for which their owners speak.
func isCandidate(item cluster.Item) bool {
	spokenFor := func(owner metav1.OwnerReference) bool {
		return manifest.IsWorkload(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
	}
	return len(item.Owners) > 0 && !item.Gone && item.DeletedAt == nil && !slices.ContainsFunc(item.Owners, spokenFor)
}

// summarise reports false for a Job that has succeeded.
func summarise(kind *kinds.Kind, item cluster.Item) (Object, bool) {
	obj, err := item.Object(kind.Resource)
	if err != nil {
		return Object{}, false
	}
	o := Object{Ref: manifest.RefOf(obj), Kind: kind, Created: obj.GetCreationTimestamp().Time, Revision: pods.RevisionOf(obj)}
	o.Result = new(readiness.Judge).Object(obj, readiness.ContractOf(kind.Status))
	if o.IsWorkload() {
		o.PodLabels, _, _ = unstructured.NestedStringMap(obj.Object, "spec", "template", "metadata", "labels")
	}
	isJob := kind.GroupKind() == manifest.JobKind
	o.Finished = isJob && o.Verdict == readiness.Failed
	return o, !isJob || o.Verdict != readiness.Ready
}
