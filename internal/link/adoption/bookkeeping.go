package adoption

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/fields"
)

var (
	controlPlane = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "k3s"}
	// neverCreators only fill in what others have made.
	neverCreators = []string{"clusterrole-aggregation-controller", "crdlink-sandbox"}

	// toolDomains prefix the labels and annotations in which Kubernetes and deployment tools keep their records.
	toolDomains = []string{
		"kubectl.kubernetes.io", "deployment.kubernetes.io", "pv.kubernetes.io", "volume.kubernetes.io", "volume.beta.kubernetes.io", "batch.kubernetes.io",
		"tilt.dev", "crdlink.dev", "helm.sh", "meta.helm.sh", "argocd.argoproj.io", "kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io",
	}
	toolKeys = []string{"app.kubernetes.io/managed-by", "kubernetes.io/metadata.name", "kubernetes.io/change-cause", "deprecated.daemonset.template.generation"}

	// injectedByTilt are the fields that k8s_yaml adds to what it applies.
	injectedByTilt = []string{"imagePullPolicy", "podManagementPolicy"}
)

// authors returns the writes that may have put content in an object. Those of controllers are left out, unless
// nobody else can have created it: the claim of a StatefulSet has no other author.
func authors(live *metav1.ObjectMeta) []metav1.ManagedFieldsEntry {
	others := slices.DeleteFunc(slices.Clone(live.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 == nil || entry.Subresource != "" || entry.Manager == cluster.FieldManager || slices.Contains(neverCreators, entry.Manager)
	})
	people := slices.DeleteFunc(slices.Clone(others), func(entry metav1.ManagedFieldsEntry) bool { return isController(entry, live.ManagedFields) })
	if len(people) == 0 && OriginOf(live) == Adopted {
		return others
	}
	return people
}

// IsDeployTool reports whether a field manager only writes what a person has written.
func IsDeployTool(manager string) bool {
	return strings.HasPrefix(manager, "kubectl") || manager == "tilt" || manager == "helm"
}

// isController holds for the control plane, for whatever writes the object's status, and for a program that does nothing but tag it.
func isController(entry metav1.ManagedFieldsEntry, all []metav1.ManagedFieldsEntry) bool {
	if IsDeployTool(entry.Manager) {
		return false
	}
	writesStatus := slices.ContainsFunc(all, func(other metav1.ManagedFieldsEntry) bool {
		return other.Manager == entry.Manager && other.Subresource == "status"
	})
	return writesStatus || slices.Contains(controlPlane, entry.Manager) || onlyMetadata(fields.Of(entry))
}

func isBookkeeping(path fieldpath.Path, manager string) bool {
	top, parent, last := fields.Name(path, 0), fields.Name(path, len(path)-2), fields.Name(path, len(path)-1)
	if parent == "labels" || parent == "annotations" {
		domain, _, _ := strings.Cut(last, "/")
		return slices.Contains(toolDomains, domain) || slices.Contains(toolKeys, last)
	}
	injected := last == "caBundle" || last == "volumeName" && slices.Contains(controlPlane, manager) || manager == "tilt" && slices.Contains(injectedByTilt, last)
	return injected || top == "status" || top == "metadata"
}

func onlyMetadata(owned *fieldpath.Set) bool {
	only := true
	owned.Iterate(func(path fieldpath.Path) {
		only = only && (fields.Name(path, 0) == "metadata" || fields.Name(path, 0) == "status")
	})
	return only
}
