package manifest

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Kinds that need handling of their own.
var (
	CRDKind         = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	NamespaceKind   = schema.GroupKind{Kind: "Namespace"}
	SecretKind      = schema.GroupKind{Kind: "Secret"}
	JobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	PodKind         = schema.GroupKind{Kind: "Pod"}
	ServiceKind     = schema.GroupKind{Kind: "Service"}
	ClaimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	StatefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
)

// A suffix cannot tell these apart: Gateway API and volume snapshots are CRDs under k8s.io.
var builtInGroups = sets.New(
	"", "apps", "autoscaling", "batch", "extensions", "policy",
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "authentication.k8s.io",
	"authorization.k8s.io", "certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io",
	"flowcontrol.apiserver.k8s.io", "internal.apiserver.k8s.io", "networking.k8s.io", "node.k8s.io",
	"rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io", "storagemigration.k8s.io",
)

// BuiltIn reports whether Kubernetes itself serves an API group. Every other group holds custom resources.
func BuiltIn(group string) bool { return builtInGroups.Has(group) }

// Ref names an object, whatever its version. It is part of the stored inventory.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// RefOf names an object as it is written.
func RefOf(obj *unstructured.Unstructured) Ref {
	gvk := obj.GroupVersionKind()
	return Ref{gvk.Group, gvk.Kind, obj.GetNamespace(), obj.GetName()}
}

// Refs names objects as they are written.
func Refs(objects []Object) []Ref {
	refs := make([]Ref, len(objects))
	for i, obj := range objects {
		refs[i] = RefOf(obj.Unstructured)
	}
	return refs
}

// Compare orders refs by group, kind, namespace and name.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Group, other.Group), cmp.Compare(r.Kind, other.Kind), cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name))
}

var workloadKinds = sets.New("Pod", "ReplicationController", "ReplicaSet", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob")

// IsWorkload reports whether a kind is a pod, or one of Kubernetes' own that makes pods.
func IsWorkload(kind schema.GroupKind) bool {
	return BuiltIn(kind.Group) && workloadKinds.Has(kind.Kind)
}

// GroupKind returns the object's kind.
func (r Ref) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// String gives "Kafka team/events".
func (r Ref) String() string {
	return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
}

// Qualify returns refs with namespace given to those that name none. Only the cluster
// knows which kinds are cluster-scoped, so those get one too, which means nothing.
func Qualify(refs []Ref, namespace string) []Ref {
	qualified := slices.Clone(refs)
	for i := range qualified {
		qualified[i].Namespace = cmp.Or(qualified[i].Namespace, namespace)
	}
	return qualified
}

// Custom returns those of refs that are custom resources.
func Custom(refs []Ref) []Ref {
	return slices.DeleteFunc(slices.Clone(refs), func(ref Ref) bool { return BuiltIn(ref.Group) })
}
