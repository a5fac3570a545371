package plan

import (
	"bytes"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/keep"
)

// maxNamedFields bounds the line about a released object.
const maxNamedFields = 3

// Keeps says why an object must stay, whatever becomes of the others.
func (in Input) Keeps(object Object) (Kept, bool) {
	stay := func(cause Cause, reason string) (Kept, bool) {
		return Kept{Object: object, Cause: cause, Reason: reason}, true
	}
	if object.Ref.GroupKind() == manifest.CRDKind && !in.CRDs {
		return stay(OutOfScope, "deleting a CRD would take all its objects along")
	}
	owner := object.Meta.Annotations[inventory.OwnerAnnotation]
	claimed, isClaimed := in.claimOn(object)
	if isClaimed && claimed.Cause != Abandoned {
		return claimed, true
	}
	if policy := keep.Policy(object.Ref.GroupKind(), object.Meta.Annotations); policy != "" {
		return stay(ByPolicy, "it is annotated "+policy)
	}
	if !object.Unmarked {
		ours := in.Owners.Has(owner) || slices.ContainsFunc(claimed.Claimants, func(row inventory.Inventory) bool { return row.Owner.ID() == owner })
		tool := takenOverBy(&object.Meta)
		switch {
		case owner == "":
			return stay(TakenOver, "it does not carry the mark of any row")
		case !ours:
			return stay(TakenOver, "another row or project has taken it over")
		case tool != "":
			return stay(TakenOver, tool+" has applied it since")
		case len(object.Foreign) > 0:
			return stay(Released, "it existed before the row, and holds what the row never declared ("+firstOf(object.Foreign)+"), so it is released")
		}
	}
	return claimed, isClaimed
}

func firstOf(fields []string) string {
	if len(fields) > maxNamedFields {
		fields = append(fields[:maxNamedFields:maxNamedFields], "and more")
	}
	return strings.Join(fields, ", ")
}

// KeepRequest is an object whose YAML asks that it be kept, whether or not that YAML has been applied.
type KeepRequest struct {
	Ref    manifest.Ref `json:"ref"`
	Policy string       `json:"policy"`
}

// KeepRequests finds those among objects.
func KeepRequests(objects []manifest.Object) []KeepRequest {
	var requests []KeepRequest
	for _, obj := range objects {
		if policy := keep.Policy(obj.GroupVersionKind().GroupKind(), obj.GetAnnotations()); policy != "" {
			requests = append(requests, KeepRequest{manifest.RefOf(obj.Unstructured), policy})
		}
	}
	return requests
}

// deployMarks are the annotations and labels that deployment tools write with each apply.
var deployMarks = []string{
	"kubectl.kubernetes.io/last-applied-configuration", "meta.helm.sh/release-name", "argocd.argoproj.io/tracking-id", "kustomize.toolkit.fluxcd.io/name",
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
		marked := slices.ContainsFunc(deployMarks, func(mark string) bool { return bytes.Contains(fields, []byte(`"f:`+mark+`"`)) })
		if marked || entry.Manager == "tilt" || entry.Manager == "kubectl" && entry.Operation == metav1.ManagedFieldsOperationApply {
			return entry.Manager
		}
	}
	return ""
}

// NeedsOperator reports whether any finalizer is one that Kubernetes does not remove by itself.
func NeedsOperator(finalizers []string) bool {
	return slices.ContainsFunc(finalizers, func(finalizer string) bool {
		domain, _, _ := strings.Cut(finalizer, "/")
		builtIn := finalizer == metav1.FinalizerOrphanDependents || finalizer == metav1.FinalizerDeleteDependents ||
			domain == "kubernetes.io" || strings.HasSuffix(domain, ".kubernetes.io")
		return !builtIn
	})
}
