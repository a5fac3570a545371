package apply

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/adoption"
	"github.com/crdlink/crdlink/internal/link/fields"
	"github.com/crdlink/crdlink/internal/link/inventory"
)

// This file makes an edit take effect whatever else has written to the object. An apply removes only the fields
// that are its own alone, so those that have to go are first made so.

type managedFieldsPatch struct {
	UID             types.UID                   `json:"uid"`
	ResourceVersion string                      `json:"resourceVersion,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields"`
}

func (w *write) takeFields(ctx context.Context) error {
	apiVersion := w.Resource.GroupVersion().String()
	entries, needed := fields.Take(w.live.GetManagedFields(), w.taken, apiVersion)
	for i := range entries {
		if w.oneVersion && entries[i].APIVersion != apiVersion {
			entries[i].APIVersion = apiVersion
			needed = true
		}
	}
	if !needed {
		return nil
	}
	return w.setManagedFields(ctx, entries)
}

func (w *write) setManagedFields(ctx context.Context, entries []metav1.ManagedFieldsEntry) error {
	patch := managedFieldsPatch{w.live.GetUID(), w.live.GetResourceVersion(), entries}
	return w.client.MergeInto(ctx, w.Resource, w.Ref.Namespace, w.Ref.Name, map[string]managedFieldsPatch{"metadata": patch}, w.live)
}

// useOneVersion is for a kind whose versions differ in their fields. The server fails to convert the object to the version in which a manager last wrote it.
func (w *write) useOneVersion(refusal error) bool {
	if w.live == nil || w.oneVersion || isAboutOurObject(refusal) || !strings.Contains(refusal.Error(), "field not declared in schema") {
		return false
	}
	w.oneVersion = slices.ContainsFunc(w.live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.APIVersion != w.live.GetAPIVersion() })
	return w.oneVersion
}

// alternatives are the server's words for fields of which only one may be set. It names just one of the two.
var alternatives = []string{"may not specify more than 1", "may not be specified when", "may not have more than one"}

// takeLeftovers finds the fields that the YAML does not have, and that make the edit illegal: a default, or what an injector or an earlier tool has set.
func (w *write) takeLeftovers(refusal error) bool {
	found := fieldpath.NewSet()
	for _, cause := range causesOf(refusal) {
		for _, path := range w.leftoversBehind(cause) {
			found.Insert(path)
		}
	}
	found = found.Difference(w.taken)
	if found.Empty() {
		found = w.leftoverItems(refusal).Difference(w.taken)
	}
	for path := range found.All() {
		if w.original == nil {
			w.original = w.live.GetManagedFields()
		}
		w.taken.Insert(path.Copy())
		if !w.DryRun && !w.isSecret() {
			w.Once(fmt.Sprintf("Removing %s from %s: the YAML does not have it, and it does not fit the edit", path, w.Ref))
		}
	}
	return !found.Empty()
}

// leftoverItems returns the items that only others have in a list which the server faults, such as an old port with the name of a new one.
func (w *write) leftoverItems(refusal error) *fieldpath.Set {
	found := fieldpath.NewSet()
	for _, cause := range causesOf(refusal) {
		text := cause.Field[:max(0, strings.LastIndex(cause.Field, "["))]
		written, rest := fields.Find(w.object, text)
		list, complete := w.owners.Keyed(w.object, written)
		if text == "" || rest != "" || !complete {
			continue
		}
		for key := range fields.Below(w.owners.Others, list).Members.All() {
			if item := append(slices.Clip(list), key); key.FieldName == nil && !fields.Has(w.object, item) {
				found.Insert(item)
			}
		}
	}
	return found
}

func (w *write) leftoversBehind(cause metav1.StatusCause) []fieldpath.Path {
	written, rest := fields.Find(w.object, cause.Field)
	path, complete := w.owners.Keyed(w.object, written)
	if !complete {
		return nil
	}
	stored, _ := fields.ValueAt(w.live.Object, path)
	if below, _ := fields.Find(stored, rest); rest != "" && len(below) > 0 && below[0].FieldName != nil {
		return unlessVital(append(path, below[0]))
	}
	// The field at fault is one of the YAML's, or goes by another name inside the server. What conflicts with it is then beside it.
	isAlternative := saysAny(cause.Message, alternatives)
	if _, isMap := stored.(map[string]any); len(path) > 0 && rest == "" && (isAlternative || !isMap) {
		path = path[:len(path)-1]
		stored, _ = fields.ValueAt(w.live.Object, path)
	}
	siblings, _ := stored.(map[string]any)
	mayBeOthers := isAlternative || rest != "" && cause.Type == metav1.CauseTypeForbidden && len(path) > 1
	var leftovers []fieldpath.Path
	for _, name := range slices.Sorted(maps.Keys(siblings)) {
		sibling := fields.Child(path, name)
		if !fields.Has(w.object, sibling) && !w.taken.Has(sibling) && (mayBeOthers || !fields.Touches(w.owners.Others, sibling)) {
			leftovers = append(leftovers, unlessVital(sibling)...)
		}
	}
	return w.likeliest(leftovers)
}

// likeliest narrows leftovers down to those that the row once had a part in, or else to those that can be alternatives. The others get their turn if the server still refuses.
func (w *write) likeliest(leftovers []fieldpath.Path) []fieldpath.Path {
	neverOurs := func(path fieldpath.Path) bool { return !fields.Touches(w.owners.Ours, path) }
	isScalar := func(path fieldpath.Path) bool {
		value, _ := fields.ValueAt(w.live.Object, path)
		_, isMap := value.(map[string]any)
		return !isMap
	}
	for _, unlikely := range []func(fieldpath.Path) bool{neverOurs, isScalar} {
		if some := slices.DeleteFunc(slices.Clone(leftovers), unlikely); len(some) > 0 {
			return some
		}
	}
	return leftovers
}

func unlessVital(path fieldpath.Path) []fieldpath.Path {
	top := fields.Name(path, 0)
	identifies := len(path) > 1 && fields.IsKeyOf(path[len(path)-2], path[len(path)-1])
	if top == "metadata" || top == "status" || len(path) == 1 || identifies {
		return nil
	}
	return []fieldpath.Path{path}
}

// tellWhatStays is for an object that a row has just taken over from another tool. An edit made in the same step has removed nothing.
func (w *write) tellWhatStays(ctx context.Context) {
	if w.live == nil || w.DryRun || w.live.GetAnnotations()[inventory.OwnerAnnotation] != "" || !bytes.Contains(w.body, []byte(inventory.OwnerAnnotation)) {
		return
	}
	if theirs, _ := adoption.ForeignContent(ctx, w.Client, w.Resource, w.result.Live); len(theirs) > 0 {
		w.Log(fmt.Sprintf("note: %s existed before the row, and keeps what the YAML does not have: %s", w.Ref, shorten(strings.Join(theirs, ", "), maxCauseLength)))
	}
}

// injectors are the annotations that ask for a CA bundle.
var injectors = []string{
	"cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret", "cert-manager.io/inject-apiserver-ca", "service.beta.openshift.io/inject-cabundle",
}

// keepInjectedBundles leaves out each placeholder in whose place somebody else has put a CA bundle.
func (w *write) keepInjectedBundles() {
	if !bytes.Contains(w.body, []byte(`"caBundle"`)) {
		return
	}
	asksForOne := slices.ContainsFunc(injectors, func(key string) bool {
		return fields.Has(w.object, fieldpath.MakePathOrDie("metadata", "annotations", key))
	})
	fields.Walk(w.object, nil, func(path fieldpath.Path, value any) {
		written, isText := value.(string)
		if !isText || fields.Name(path, len(path)-1) != "caBundle" || isCertificate(written) && !asksForOne {
			return
		}
		keyed, complete := w.owners.Keyed(w.object, path)
		if !complete {
			keyed = slices.Concat(keyed, path[len(keyed):])
		}
		found, _ := fields.ValueAt(w.live.Object, keyed)
		stored, _ := found.(string)
		// In another kind, such a field may hold a path or the name of a Secret, which an edit must be able to change.
		mayBeBundle := IsInterceptor(w.Ref.GroupKind()) || w.Ref.GroupKind() == manifest.CRDKind || written == "" || isCertificate(stored)
		switch {
		case stored == "" || stored == written || !mayBeBundle:
		case !complete && isCertificate(stored):
			fields.Set(w.object, path, stored) // its list is replaced as a whole
		case complete && w.owners.Others.Has(keyed):
			fields.Remove(w.object, path)
		}
	})
}

func isCertificate(text string) bool {
	decoded, _ := base64.StdEncoding.DecodeString(text) // it may be PEM as it is
	block, _ := pem.Decode(append(decoded, "\n"+text...))
	if block == nil {
		return false
	}
	_, err := x509.ParseCertificate(block.Bytes)
	return err == nil
}
