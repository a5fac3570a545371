package apply

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/hostroute"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// Wave is a set of objects that may be applied together. Waves go in ascending order.
type Wave int

// The waves.
const (
	// Guards are the webhooks for the row's own CRDs. They come before those CRDs, so that no object slips past them.
	Guards Wave = iota
	// Definitions are namespaces and CRDs.
	Definitions
	// Roles come before their bindings, which a user may create only for a role that exists.
	Roles
	// Support is what pods need in order to start.
	Support
	Workloads
	Custom
	// Interceptors are the other webhook configurations and API services. Ahead of the
	// workloads that answer for them, they could block those very workloads.
	Interceptors
)

// WaveOf places an object, given the groups of the CRDs that are applied with it.
func WaveOf(obj *unstructured.Unstructured, ownGroups sets.Set[string]) Wave {
	switch kind := obj.GroupVersionKind().GroupKind(); {
	case !manifest.BuiltIn(kind.Group):
		return Custom
	case kind == manifest.CRDKind, kind == manifest.NamespaceKind:
		return Definitions
	case IsInterceptor(kind):
		if groups := hookedGroups(obj); len(groups) > 0 && ownGroups.IsSuperset(groups) {
			return Guards
		}
		return Interceptors
	case kind.Kind == "Role", kind.Kind == "ClusterRole":
		return Roles
	case kind.Kind == "ConfigMap" && strings.HasPrefix(obj.GetName(), hostroute.NamePrefix):
		return Roles // ahead of the Services, so that the sandbox never takes those for simulated
	case manifest.IsWorkload(kind):
		return Workloads
	}
	return Support
}

// IsInterceptor reports whether objects of a kind send the API server's requests to a workload.
func IsInterceptor(kind schema.GroupKind) bool {
	return manifest.BuiltIn(kind.Group) &&
		(kind.Kind == "ValidatingWebhookConfiguration" || kind.Kind == "MutatingWebhookConfiguration" || kind.Kind == "APIService")
}
