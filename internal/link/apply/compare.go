package apply

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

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
	for path := range w.taken.All() {
		if fields.Has(w.live.Object, path) {
			note(path)
		}
	}
	if after, err := w.result.Live.Object(w.Resource); err == nil {
		differences(w.live.Object, after.Object, nil, note)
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
