package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/adoption"
	"github.com/crdlink/crdlink/internal/link/fields"
)

// This file stores what a server-side apply cannot express.

// findEmptied returns the maps and lists that the YAML empties. An apply would leave a null there, which a
// schema refuses, and which in a selector means the opposite.
func (w *write) findEmptied() (emptied []fieldpath.Path) {
	fields.Walk(w.object, nil, func(path fieldpath.Path, value any) {
		_, isList := value.([]any)
		if !hasNoFields(value) || isList && manifest.BuiltIn(w.Ref.Group) || fields.Name(path, 0) == "metadata" {
			return
		}
		keyed, complete := w.owners.Keyed(w.object, path)
		if complete && (!fields.Below(w.taken, keyed).Empty() || !isEmptyMap(value) && fields.Touches(w.owners.Ours, keyed)) {
			emptied = append(emptied, keyed)
		}
	})
	return emptied
}

func isEmptyMap(value any) bool {
	children, isMap := value.(map[string]any)
	return isMap && len(children) == 0
}

// hasNoFields holds for what an apply owns nothing in: an empty list or map, or a map of empty lists.
func hasNoFields(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		for _, child := range value {
			if isEmptyMap(child) || !hasNoFields(child) {
				return false
			}
		}
		return true
	}
	return false
}

// findStaleLists returns the empty lists of a custom resource that the YAML no longer has. The server records no apply as the owner of one, so it would stay.
func (w *write) findStaleLists() (stale []fieldpath.Path) {
	if manifest.BuiltIn(w.Ref.Group) || w.owners.Ours.Empty() {
		return nil
	}
	byPrograms := slices.DeleteFunc(w.live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return adoption.IsDeployTool(entry.Manager) })
	theirs := fields.OwnersOf(byPrograms).Others
	fields.Walk(w.live.Object["spec"], fieldpath.MakePathOrDie("spec"), func(path fieldpath.Path, value any) {
		if items, isList := value.([]any); !isList || len(items) > 0 {
			return
		}
		keyed, complete := w.owners.Keyed(w.live.Object, path)
		if complete && fields.Has(w.object, keyed[:len(keyed)-1]) && !fields.Has(w.object, keyed) && !theirs.Has(keyed) {
			stale = append(stale, keyed)
		}
	})
	return stale
}

// sendAsUpdate stores every repeated item, as kubectl would: one variable can refer to the earlier value of another, and one port can
// have two names. It also stores what is emptied. A dry run with neither gives the rest of the object, and its owners.
func (w *write) sendAsUpdate(ctx context.Context) error {
	var answer cluster.Item
	if err := w.apply(ctx, w.Client.DryRun(), w.expressible(), &answer); err != nil {
		return err
	}
	merged, err := answer.Object(w.Resource)
	if err != nil {
		return err
	}
	w.complete(merged)
	w.result.Live = cluster.Item{}
	// A dry run invents a UID, and with it labels and addresses, so a new object is sent as it was written.
	if answer.ResourceVersion == "" {
		err = w.client.CreateInto(ctx, w.Resource, w.Ref.Namespace, w.object, &w.result.Live)
	} else {
		err = w.client.Update(ctx, w.Resource, w.Ref.Namespace, w.Ref.Name, merged, &w.result.Live)
	}
	if err != nil || w.DryRun {
		return err
	}
	return w.restoreOwners(ctx, merged.GetManagedFields())
}

// expressible returns the object without its repeats, and with the old content of what it empties.
func (w *write) expressible() map[string]any {
	object := runtime.DeepCopyJSON(w.object)
	for _, item := range w.repeats {
		list, _ := fields.ValueAt(object, item[:len(item)-1])
		fields.Set(object, item[:len(item)-1], withoutRepeats(list, item[len(item)-1]))
	}
	for _, path := range w.emptied {
		if old, found := fields.ValueAt(w.live.Object, path); found {
			fields.Set(object, path, old)
		}
	}
	return object
}

// complete undoes expressible in the server's answer.
func (w *write) complete(merged *unstructured.Unstructured) {
	for _, item := range w.repeats {
		list := item[:len(item)-1]
		written, _ := fields.ValueAt(w.object, list)
		stored, _ := fields.ValueAt(merged.Object, list)
		fields.Set(merged.Object, list, withRepeats(stored, written, item[len(item)-1]))
	}
	for _, path := range w.staleLists {
		fields.Remove(merged.Object, path)
	}
	for _, path := range w.emptied {
		for dropped := range fields.Below(w.taken, path).All() {
			fields.Remove(merged.Object, slices.Concat(path, dropped))
		}
		written, _ := fields.ValueAt(w.object, path)
		fields.Walk(written, path, func(below fieldpath.Path, empty any) {
			if !fields.Has(merged.Object, below) {
				fields.Set(merged.Object, below, empty)
			}
		})
		merged.SetManagedFields(fields.Disown(merged.GetManagedFields(), path, isEmptyMap(written)))
	}
}

// restoreOwners has the object owned as after an apply. It takes no precondition but the UID, since a controller is about to write the status.
func (w *write) restoreOwners(ctx context.Context, entries []metav1.ManagedFieldsEntry) error {
	var stored metav1.PartialObjectMetadata
	if err := w.result.Live.Into(&stored); err != nil || fields.SameOwners(stored.ManagedFields, entries) {
		return err
	}
	patch := managedFieldsPatch{UID: w.result.Live.UID, ManagedFields: entries}
	w.result.Live = cluster.Item{}
	return w.client.MergeInto(ctx, w.Resource, w.Ref.Namespace, w.Ref.Name, map[string]managedFieldsPatch{"metadata": patch}, &w.result.Live)
}

func withoutRepeats(list any, key fieldpath.PathElement) []any {
	items, _ := list.([]any)
	seen := false
	return slices.DeleteFunc(items, func(item any) bool {
		repeat := seen && fields.Names(key, item)
		seen = seen || fields.Names(key, item)
		return repeat
	})
}

// withRepeats puts the items with a key in the places where they were written.
func withRepeats(stored, written any, key fieldpath.PathElement) []any {
	items, _ := stored.([]any)
	items = slices.DeleteFunc(items, func(item any) bool { return fields.Names(key, item) })
	all, _ := written.([]any)
	for i, item := range all {
		if fields.Names(key, item) {
			items = slices.Insert(items, min(i, len(items)), item)
		}
	}
	return items
}

func (w *write) hasSpecAsWritten() bool {
	spec := fieldpath.MakePathOrDie("spec")
	same := fields.Below(w.taken, spec).Empty()
	unmet(w.live.Object["spec"], w.object["spec"], spec, func(fieldpath.Path) { same = false })
	return same
}

func (w *write) sendMetadata(ctx context.Context) error {
	updated := w.live.DeepCopy()
	for path := range w.taken.All() {
		fields.Remove(updated.Object, path)
	}
	written := unstructured.Unstructured{Object: w.object}
	updated.SetLabels(labels.Merge(updated.GetLabels(), written.GetLabels()))
	updated.SetAnnotations(labels.Merge(updated.GetAnnotations(), written.GetAnnotations()))
	w.result.Live = cluster.Item{}
	return w.client.Update(ctx, w.Resource, w.Ref.Namespace, w.Ref.Name, updated, &w.result.Live)
}
