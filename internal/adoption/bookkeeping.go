package adoption

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var (
	controlPlane = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "clusterrole-aggregation-controller", "kubelet", "k3s"}

	// toolDomains prefix the labels and annotations in which Kubernetes and deployment tools keep their records.
	toolDomains = []string{
		"kubectl.kubernetes.io", "deployment.kubernetes.io", "pv.kubernetes.io", "volume.kubernetes.io", "volume.beta.kubernetes.io", "batch.kubernetes.io",
		"tilt.dev", "crdlink.dev", "helm.sh", "meta.helm.sh", "argocd.argoproj.io", "kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io",
	}
	toolKeys = []string{"app.kubernetes.io/managed-by", "kubernetes.io/metadata.name", "kubernetes.io/change-cause", "deprecated.daemonset.template.generation"}

	// injectedByTilt are the fields that k8s_yaml adds to what it applies.
	injectedByTilt = []string{"imagePullPolicy", "podManagementPolicy"}
)

// isController reports whether a write came from the control plane, from a scaler, or from whatever writes the object's status.
func isController(entry metav1.ManagedFieldsEntry, all []metav1.ManagedFieldsEntry) bool {
	if entry.Subresource != "" || slices.Contains(controlPlane, entry.Manager) {
		return true
	}
	return !isKubectl(entry.Manager) && slices.ContainsFunc(all, func(other metav1.ManagedFieldsEntry) bool {
		return other.Manager == entry.Manager && other.Subresource == "status"
	})
}

func isKubectl(manager string) bool { return strings.HasPrefix(manager, "kubectl") }

// isBookkeeping judges one of the fields that manager owns.
func isBookkeeping(path fieldpath.Path, manager string, owned *fieldpath.Set) bool {
	top, last := fieldName(path, 0), fieldName(path, len(path)-1)
	parent := fieldName(path, len(path)-2)
	isTag := parent == "labels" || parent == "annotations"
	domain, _, _ := strings.Cut(last, "/")
	switch {
	case top == "status", last == "caBundle":
		return true
	case isTag && (slices.Contains(toolDomains, domain) || slices.Contains(toolKeys, last)):
		return true
	case manager == "tilt" && slices.Contains(injectedByTilt, last):
		return true
	case top == "metadata" && isTag:
		// A program that does nothing but tag an object is a controller.
		return !isKubectl(manager) && onlyMetadata(owned)
	}
	return top == "metadata"
}

func onlyMetadata(owned *fieldpath.Set) bool {
	only := true
	owned.Iterate(func(path fieldpath.Path) {
		only = only && (fieldName(path, 0) == "metadata" || fieldName(path, 0) == "status")
	})
	return only
}

func fieldName(path fieldpath.Path, i int) string {
	if i < 0 || path[i].FieldName == nil {
		return ""
	}
	return *path[i].FieldName
}
