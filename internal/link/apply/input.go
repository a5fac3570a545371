package apply

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/fields"
)

// This file deals with YAML that `kubectl apply` accepts, and a server-side apply does not. The server's refusal says where it is,
// so no schema is needed.

var (
	unknownField = regexp.MustCompile(`(?m)(?:^\s+|\): )(\..*): field not declared in schema$`)
	repeatedKey  = regexp.MustCompile(`(?m)(?:^\s+|\): )(\..*): duplicate entries for key (\[.*\])$`)
	listPosition = regexp.MustCompile(`\[\d+\]`)
)

func isAboutOurObject(refusal error) bool {
	return strings.Contains(refusal.Error(), "failed to create typed patch object")
}

func (w *write) dropUnknownFields(refusal error) (dropped bool) {
	if !w.DropUnknown || !isAboutOurObject(refusal) {
		return false
	}
	for _, match := range unknownField.FindAllStringSubmatch(refusal.Error(), -1) {
		for _, path := range w.findAll(match[1]) {
			fields.Remove(w.object, path)
			dropped = true
		}
		name := match[1]
		if w.isSecret() {
			name = "a field" // it may be a key at the wrong depth
		}
		w.Once(fmt.Sprintf("warning: %s: %s is not in its schema, and is left out", w.Ref, name))
	}
	return dropped
}

// findAll returns the places in the object that a path names. There are several if it leads through an item whose key is repeated.
func (w *write) findAll(text string) []fieldpath.Path {
	if path, rest := fields.Find(w.object, text); rest == "" {
		return []fieldpath.Path{path}
	}
	var found []fieldpath.Path
	fields.Walk(w.object, nil, func(path fieldpath.Path, _ any) {
		if listPosition.ReplaceAllString(path.String(), "") == anyItem.ReplaceAllString(text, "") {
			found = append(found, path)
		}
	})
	return found
}

var anyItem = regexp.MustCompile(`\[[^\]]*\]`)

// dropNullsOverValues has a null remove the field, as it does in kubectl's patch.
func (w *write) dropNullsOverValues() {
	if manifest.BuiltIn(w.Ref.Group) {
		return
	}
	fields.Walk(w.object, nil, func(path fieldpath.Path, value any) {
		inList := slices.ContainsFunc(path, func(element fieldpath.PathElement) bool { return element.Index != nil })
		if value == nil && !inList && fields.Name(path, 0) != "metadata" && fields.Has(w.live.Object, path) {
			fields.Remove(w.object, path)
		}
	})
}

// dropRefusedNulls leaves the nulls that the schema allows.
func (w *write) dropRefusedNulls(refusal error) (dropped bool) {
	refused := sets.New[string]()
	for _, cause := range causesOf(refusal) {
		if strings.Contains(cause.Message, `"null"`) {
			refused.Insert("." + listPosition.ReplaceAllString(cause.Field, ""))
		}
	}
	fields.Walk(w.object, nil, func(path fieldpath.Path, value any) {
		if value == nil && refused.Has(listPosition.ReplaceAllString(path.String(), "")) {
			fields.Remove(w.object, path)
			dropped = true
		}
	})
	return dropped
}

func (w *write) noteRepeats(refusal error) (noted bool) {
	if !isAboutOurObject(refusal) {
		return false
	}
	for _, match := range repeatedKey.FindAllStringSubmatch(refusal.Error(), -1) {
		list, rest := fields.Find(w.object, match[1])
		key, length := fields.Item(match[2])
		item := append(list, key)
		if rest == "" && length > 0 && !slices.ContainsFunc(w.repeats, item.Equals) {
			w.repeats = append(w.repeats, item)
			noted = true
		}
	}
	return noted
}

// sendWithRepeats stores every repeated item, as kubectl would. Both may matter: one variable can refer to the earlier
// value of another, and one port can have two names. A dry run without the repeats gives the rest of the object, and its owners.
func (w *write) sendWithRepeats(ctx context.Context) error {
	single := runtime.DeepCopyJSON(w.object)
	for _, item := range w.repeats {
		list, _ := fields.ValueAt(single, item[:len(item)-1])
		fields.Set(single, item[:len(item)-1], withoutRepeats(list, item[len(item)-1]))
	}
	var answer cluster.Item
	if err := w.apply(ctx, w.Client.DryRun(), single, &answer); err != nil {
		return err
	}
	merged, err := answer.Object(w.Resource)
	if err != nil {
		return err
	}
	for _, item := range w.repeats {
		list := item[:len(item)-1]
		written, _ := fields.ValueAt(w.object, list)
		stored, _ := fields.ValueAt(merged.Object, list)
		fields.Set(merged.Object, list, withRepeats(stored, written, item[len(item)-1]))
	}
	w.result.Live = cluster.Item{}
	// A dry run invents a UID, and with it labels and addresses, so a new object is sent as it was written.
	if answer.ResourceVersion == "" {
		err = w.client.CreateInto(ctx, w.Resource, w.Ref.Namespace, w.object, &w.result.Live)
	} else {
		err = w.client.Update(ctx, w.Resource, w.Ref.Namespace, w.Ref.Name, merged, &w.result.Live)
	}
	if err != nil || w.DryRun || w.result.Live.ResourceVersion == answer.ResourceVersion {
		return err
	}
	return w.restoreOwners(ctx, merged.GetManagedFields())
}

// restoreOwners has the object owned as after an apply. It takes no precondition but the UID, since a controller is about to write the status.
func (w *write) restoreOwners(ctx context.Context, entries []metav1.ManagedFieldsEntry) error {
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
