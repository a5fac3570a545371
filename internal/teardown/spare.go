package teardown

import (
	"bytes"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/cluster"
	"github.com/crdlink/crdlink/internal/inventory"
	"github.com/crdlink/crdlink/internal/manifest"
)

// whySpared says why an object must stay, or nothing if it may go. heir is the row that should own it from now on.
func (p *Plan) whySpared(ref manifest.Ref, live *metav1.ObjectMeta, unmarked bool) (reason, heir string) {
	owner := live.Annotations[inventory.OwnerAnnotation]
	if wish, claimed := p.Claims.on(ref); claimed {
		if p.Owners.Has(owner) {
			heir = wish.heir
		}
		return wish.reason, heir
	}
	switch {
	case isKept(live.Annotations):
		return keptByPolicy, ""
	case unmarked:
		return "", ""
	case owner == "":
		return "something else applied it last", ""
	case !p.Owners.Has(owner):
		return "another row or project has taken it over", ""
	}
	if tool := takenOverBy(live); tool != "" {
		return fmt.Sprintf("%s has applied it since", tool), ""
	}
	return "", ""
}

// takenOverBy names a deployment tool that applied the object after crdlink did. Such a tool leaves
// crdlink's annotation in place. Controllers and one-off edits do not count: they own fields, not the object.
func takenOverBy(live *metav1.ObjectMeta) string {
	var ours metav1.Time
	for _, entry := range live.ManagedFields {
		if entry.Manager == cluster.FieldManager && entry.Time != nil && ours.Before(entry.Time) {
			ours = *entry.Time
		}
	}
	for _, entry := range live.ManagedFields {
		if entry.Manager == cluster.FieldManager || entry.Subresource != "" || entry.FieldsV1 == nil || entry.Time.Before(&ours) {
			continue
		}
		fields := entry.FieldsV1.GetRawBytes()
		deploys := entry.Manager == "kubectl" && entry.Operation == metav1.ManagedFieldsOperationApply
		for _, mark := range []string{"kubectl.kubernetes.io/last-applied-configuration", "meta.helm.sh/release-name", "argocd.argoproj.io/tracking-id", "kustomize.toolkit.fluxcd.io/name"} {
			deploys = deploys || bytes.Contains(fields, []byte(`"f:`+mark+`"`))
		}
		if deploys || entry.Manager == "tilt" {
			return entry.Manager
		}
	}
	return ""
}

// needsOperator reports whether any finalizer is one that Kubernetes does not remove by itself.
func needsOperator(finalizers []string) bool {
	for _, finalizer := range finalizers {
		domain, _, _ := strings.Cut(finalizer, "/")
		own := finalizer == metav1.FinalizerOrphanDependents || finalizer == metav1.FinalizerDeleteDependents ||
			domain == "kubernetes.io" || strings.HasSuffix(domain, ".kubernetes.io")
		if !own {
			return true
		}
	}
	return false
}
