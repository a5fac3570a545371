package apply

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdlink/crdlink/internal/link/fields"
)

const maxNamedChanges = 5

// compare has a dry run's result say which fields would change.
func (w *write) compare() {
	if !w.DryRun || w.result.Action != Changed {
		return
	}
	changed := sets.New[string]()
	note := func(path fieldpath.Path) {
		if w.isSecret() {
			path = path[:1] // even its keys stay out of logs
		}
		changed.Insert(path.String())
	}
	after, err := w.result.Live.Object(w.Resource)
	if err == nil {
		differences(w.live.Object, after.Object, nil, note)
	} else {
		unmet(w.live.Object, w.object, nil, note)
	}
	// A dry run takes no field from another manager.
	for path := range w.taken.All() {
		if fields.Has(w.live.Object, path) && (err != nil || fields.Has(after.Object, path) && fields.Touches(w.owners.Others, path)) {
			note(path)
		}
	}
	names := sets.List(changed)
	switch {
	case len(names) > maxNamedChanges:
		w.result.Reason = fmt.Sprintf("%s, and %d more", strings.Join(names[:maxNamedChanges], ", "), len(names)-maxNamedChanges)
	case len(names) > 0:
		w.result.Reason = strings.Join(names, ", ")
	case w.oneVersion:
		w.result.Reason = "it moves to " + w.Resource.Version
	default:
		w.result.Action = Unchanged
	}
}

var serverFields = sets.New(".status", ".metadata.managedFields", ".metadata.generation", ".metadata.resourceVersion")

func differences(before, after any, path fieldpath.Path, note func(fieldpath.Path)) {
	if serverFields.Has(path.String()) || reflect.DeepEqual(before, after) {
		return
	}
	oldFields, wasMap := before.(map[string]any)
	newFields, isMap := after.(map[string]any)
	oldItems, _ := before.([]any)
	newItems, _ := after.([]any)
	switch {
	case wasMap && isMap:
		for name := range sets.KeySet(oldFields).Union(sets.KeySet(newFields)) {
			differences(oldFields[name], newFields[name], fields.Child(path, name), note)
		}
	case len(oldItems) > 0 && len(oldItems) == len(newItems):
		for i := range oldItems {
			differences(oldItems[i], newItems[i], append(slices.Clip(path), fieldpath.IndexElement(i)), note)
		}
	default:
		note(path)
	}
}

// unmet notes where a stored value lacks what was written. It may have more, such as defaults, but no more items in a list.
func unmet(stored, written any, path fieldpath.Path, note func(fieldpath.Path)) {
	storedFields, _ := stored.(map[string]any)
	storedItems, _ := stored.([]any)
	switch written := written.(type) {
	case map[string]any:
		for name, child := range written {
			unmet(storedFields[name], child, fields.Child(path, name), note)
		}
	case []any:
		if len(storedItems) != len(written) {
			note(path)
			return
		}
		for i, item := range written {
			unmet(storedItems[i], item, append(slices.Clip(path), fieldpath.IndexElement(i)), note)
		}
	default:
		if !sameValue(stored, written) {
			note(path)
		}
	}
}

// sameValue allows for the server, which leaves out a zero value and writes a quantity in its own way.
func sameValue(stored, written any) bool {
	if stored == nil {
		return written == nil || reflect.ValueOf(written).IsZero()
	}
	quantity, err := resource.ParseQuantity(fmt.Sprint(written))
	return stored == written || err == nil && stored == quantity.String()
}
