// Package keep reads the annotations that forbid the deletion of an object.
package keep

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// HookAnnotation marks one of Helm's hooks.
const HookAnnotation = "helm.sh/hook"

// Policy returns the annotation that asks for an object to be kept, or nothing.
func Policy(kind schema.GroupKind, annotations map[string]string) string {
	_, isHook := annotations[HookAnnotation]
	switch {
	case annotations["tilt.dev/down-policy"] == "keep":
		return "tilt.dev/down-policy: keep"
	// Helm reads its own in any letter case.
	case strings.EqualFold(strings.TrimSpace(annotations["helm.sh/resource-policy"]), "keep"):
		return "helm.sh/resource-policy: keep"
	case isHook && HoldsData(kind):
		return HookAnnotation + ", and a hook of this kind is never deleted"
	}
	return ""
}

// HoldsData reports whether deleting an object of a kind destroys what no YAML can bring back.
func HoldsData(kind schema.GroupKind) bool {
	return kind == manifest.ClaimKind || kind == manifest.CRDKind || kind == manifest.NamespaceKind
}
